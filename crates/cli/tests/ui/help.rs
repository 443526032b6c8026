//! `--help` of every command, found by walking the help itself.

use testkit::Sandbox;

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = section.take_while(|line| !line.is_empty());
    // A description that wraps is indented further.
    let names = rows.map(|row| row.strip_prefix("  ").unwrap().split(' ').next().unwrap());
    names.filter(|name| !["", "help"].contains(name))
}

#[test]
fn of_every_command() {
    let sandbox = Sandbox::new();
    let mut pending = vec!["tailspool".to_owned()];
    let mut seen = Vec::new();
    while let Some(command) = pending.pop() {
        let transcript = sandbox.transcript(&[&format!("{command} --help")]);
        insta::assert_snapshot!(command.replace(' ', "-"), transcript, &command);
        pending.extend(subcommands(&transcript).map(|name| format!("{command} {name}")));
        seen.push(command);
    }
    seen.sort();
    insta::assert_snapshot!(seen.join("\n"));
}

#[test]
fn without_a_command() {
    insta::assert_snapshot!(Sandbox::new().transcript(&["tailspool"]));
}

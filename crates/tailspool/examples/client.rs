use std::io::{Write, stdout};
use std::time::Duration;

use tailspool::{Client, Item, Level, NewRecord, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::local(tailspool::default_dir()?);

    // Stored once, however often this program is run.
    let batch = [NewRecord::line("compiling"), NewRecord::line("disk full").level(Level::Error)];
    client.append_once("build", "worker-1", 1, &batch)?;

    for stream in client.list()? {
        writeln!(stdout(), "{} has {} records", stream.name, stream.last_seq)?;
    }

    for page in client.pages("build", &Query::new().level(Level::Error))? {
        for item in page?.items {
            show(item)?;
        }
    }

    // The last two lines, and then whatever comes, until it is quiet for a second.
    let mut watch = client.watch("build", &Query::new().tail(2))?;
    while let Some(item) = watch.next_timeout(Duration::from_secs(1))? {
        show(item)?;
    }
    Ok(())
}

fn show(item: Item) -> std::io::Result<()> {
    match item {
        Item::Record(record) => writeln!(stdout(), "{}: {}", record.seq, record.text),
        Item::Gap(gap) => writeln!(stdout(), "missing: {}", gap.text),
        _ => Ok(()),
    }
}

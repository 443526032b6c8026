use std::env::var;
use std::io::{Write, stdout};

use tailspool::{Client, Item, NewRecord, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::remote(&var("TAILSPOOL_SERVER")?, &var("TAILSPOOL_TOKEN")?)?;
    client.append("build", &[NewRecord::line("compiling"), NewRecord::line("done")])?;

    for item in client.watch("build", &Query::new().tail(2))?.take(2) {
        if let Item::Record(record) = item? {
            writeln!(stdout(), "{}: {}", record.seq, record.text)?;
        }
    }
    Ok(())
}

use tracing_subscriber::prelude::*;

fn main() -> tailspool::Result<()> {
    let (layer, _guard) = tailspool::layer("my-agent")?;
    tracing_subscriber::registry().with(layer).init();

    let _request = tracing::info_span!("request", id = 7).entered();
    tracing::warn!(target: "db", password = "hunter2", "login failed");
    Ok(())
}

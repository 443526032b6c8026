use tailspool::{Layer, Masking, TextFiles, WhenFull};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

fn main() -> tailspool::Result<()> {
    let (layer, _guard) = Layer::builder("my-agent")
        .max_size(64 << 20)
        .label("team", "search")
        .when_full(WhenFull::Drop)
        .masking(Masking::default().pattern(r"badge (\d+)"))
        .text_files(TextFiles::new("logs").max_files(7))
        .build()?;
    tracing_subscriber::registry().with(layer.with_filter(LevelFilter::INFO)).init();

    tracing::debug!("filtered out");
    tracing::info!(target: "door", "opened for badge 4711");
    Ok(())
}

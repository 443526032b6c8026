//! The memory that request bodies may take, at each stage on their way into the store.
//!
//! A request reserves before it allocates, and waits for its turn. It passes the pools in their order and
//! never waits for one that it holds a part of, so whoever waits is waiting for one that can go on. No
//! subject can take all of a pool.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::{Code, Result};

const MIB: usize = 1 << 20;

static OF_THE_SERVER: LazyLock<[Arc<Semaphore>; 4]> =
    LazyLock::new(|| Pool::ALL.map(|pool| Arc::new(Semaphore::new(pool.bytes().0))));
static OF_STRANGERS: LazyLock<MemoryShare> = LazyLock::new(MemoryShare::new);

#[derive(Clone, Copy)]
pub(crate) enum Pool {
    /// Apart, so that a trickle or a heartbeat never queues behind an upload.
    SmallBodies,
    LargeBodies,
    Decompressed,
    /// The records that are made of a body, and the blocks that are made of those.
    Decoded,
}

impl Pool {
    const ALL: [Self; 4] =
        [Self::SmallBodies, Self::LargeBodies, Self::Decompressed, Self::Decoded];

    /// Of the server, and of one subject.
    fn bytes(self) -> (usize, usize) {
        match self {
            Self::SmallBodies => (16 * MIB, 8 * MIB),
            Self::LargeBodies => (64 * MIB, 32 * MIB),
            Self::Decompressed => (32 * MIB, 24 * MIB),
            Self::Decoded => (48 * MIB, 36 * MIB),
        }
    }
}

/// One subject's part of each pool.
pub(crate) struct MemoryShare([Arc<Semaphore>; 4]);

/// A part of one pool, until it is dropped.
pub(crate) struct ReservedMemory([OwnedSemaphorePermit; 2]);

impl MemoryShare {
    pub fn new() -> Self {
        Self(Pool::ALL.map(|pool| Arc::new(Semaphore::new(pool.bytes().1))))
    }

    /// For all the requests whose token has not been seen yet.
    pub fn of_strangers() -> &'static Self {
        &OF_STRANGERS
    }

    /// Whoever needs more than a pool has gets all of it, and so is alone there.
    pub async fn reserve(
        &self,
        pool: Pool,
        bytes: usize,
        timeout: Duration,
    ) -> Result<ReservedMemory> {
        let (all, share) = pool.bytes();
        let acquire = |pools: &[Arc<Semaphore>; 4], most: usize| {
            pools[pool as usize].clone().acquire_many_owned(bytes.min(most) as u32)
        };
        let mut own = None;
        let both = async {
            own = acquire(&self.0, share).await.ok();
            acquire(&OF_THE_SERVER, all).await
        };
        let of_the_server = tokio::time::timeout(timeout, both).await;
        match (own, of_the_server) {
            (Some(own), Ok(Ok(of_the_server))) => Ok(ReservedMemory([own, of_the_server])),
            (Some(_), _) => Err(Code::Overloaded
                .because("the server is receiving too much at once; wait, and try again")),
            (None, _) => Err(Code::RateLimited
                .because("the subject has too many uploads in progress; wait, and try again")),
        }
    }
}

impl ReservedMemory {
    /// Both must be of one pool.
    pub fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(held, more)| held.merge(more));
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        for held in &mut self.0 {
            drop(held.split(held.num_permits().saturating_sub(bytes)));
        }
    }
}

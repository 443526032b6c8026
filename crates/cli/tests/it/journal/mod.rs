//! Recording, reading back, and what happens when things go wrong in between.

mod following;

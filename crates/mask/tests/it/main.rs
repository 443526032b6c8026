//! The masker, through its public interface. Every secret here is made up at run time.

mod fake;
mod tokens;

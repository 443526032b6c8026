//! The three functions that our dependencies want from C's math library.
//!
//! With these the linker leaves that library out. Loading it is a twentieth of a short command's time,
//! and a run loads the program twice.
#![allow(unsafe_code)]

// SAFETY: each has the signature and the meaning that C gives its name.

#[unsafe(no_mangle)]
extern "C" fn exp2(exponent: f64) -> f64 {
    libm::exp2(exponent)
}

#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    libm::log(number)
}

#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}

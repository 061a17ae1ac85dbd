//! What an evaluation may return.

pub(super) use sealed::Measured;

/// Beyond this a value's square overflows. It can only be a marker, such as `f64::MAX`.
const LARGEST_VALUE: f64 = 1e140;

/// What an evaluation gives.
///
/// | Type | For |
/// |---|---|
/// | `f64`, `f32`, `Option<f64>` | One objective |
/// | `[f64; N]`, `&[f64]`, `Vec<f64>` | Several |
/// | A pair of one of those and a list of excesses, such as `(cost, [stress - limit])` | [Measured constraints](super::Optimizer::with_constraints) |
/// | A `Result` of any of those | An evaluation that may fail |
///
/// `None`, `Err`, and a NaN or a size above 1e140 anywhere mean that the evaluation failed.
pub trait Outcome: sealed::Outcome {}

impl<T: sealed::Outcome> Outcome for T {}

/// Whether none of these marks a failure.
pub(super) fn are_numbers(values: &[f64]) -> bool {
    values.iter().all(|value| value.abs() <= LARGEST_VALUE)
}

pub(super) mod sealed {
    /// Each list is `None` if it was not given.
    #[derive(Default)]
    pub struct Measured {
        pub values: Option<Vec<f64>>,
        pub excesses: Option<Vec<f64>>,
    }

    pub trait Outcome {
        fn measured(self) -> Measured;
    }
}

impl sealed::Outcome for Vec<f64> {
    fn measured(self) -> Measured {
        Measured { values: Some(self), excesses: None }
    }
}

impl sealed::Outcome for &[f64] {
    fn measured(self) -> Measured {
        self.to_vec().measured()
    }
}

impl<const N: usize> sealed::Outcome for [f64; N] {
    fn measured(self) -> Measured {
        self.to_vec().measured()
    }
}

impl sealed::Outcome for f64 {
    fn measured(self) -> Measured {
        if are_numbers(&[self]) { [self].measured() } else { Measured::default() }
    }
}

impl sealed::Outcome for f32 {
    fn measured(self) -> Measured {
        f64::from(self).measured()
    }
}

// Not generic, so that a bare `None` needs no type.
impl sealed::Outcome for Option<f64> {
    fn measured(self) -> Measured {
        self.map(f64::measured).unwrap_or_default()
    }
}

impl<T: Outcome, E> sealed::Outcome for Result<T, E> {
    fn measured(self) -> Measured {
        self.map(T::measured).unwrap_or_default()
    }
}

impl<T: Outcome, L: AsRef<[f64]>> sealed::Outcome for (T, L) {
    fn measured(self) -> Measured {
        Measured { excesses: Some(self.1.as_ref().into()), ..self.0.measured() }
    }
}

//! Maps from a coordinate z, in which a search or a sampler moves, to a parameter's value.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Transform {
    /// origin + unit·z.
    Linear { origin: f64, unit: f64 },
    /// origin + unit·eᶻ.
    Exponential { origin: f64, unit: f64 },
    /// Between two bounds.
    #[cfg_attr(not(feature = "mcmc"), allow(dead_code))]
    Logistic { lower: f64, upper: f64 },
}

impl Transform {
    /// The value, its derivative by z, and the derivative of the logarithm of that.
    pub fn at(self, z: f64) -> [f64; 3] {
        match self {
            Self::Linear { origin, unit } => [origin + unit * z, unit, 0.0],
            Self::Exponential { origin, unit } => [origin + unit * z.exp(), unit * z.exp(), 1.0],
            Self::Logistic { lower, upper } => {
                let [below, above] = [-z, z].map(|z| 1.0 / (1.0 + z.exp()));
                [above * lower + below * upper, (upper - lower) * below * above, above - below]
            }
        }
    }

    /// It is not finite for a value that no coordinate reaches.
    pub fn coordinate(self, value: f64) -> f64 {
        match self {
            Self::Linear { origin, unit } => (value - origin) / unit,
            Self::Exponential { origin, unit } => ((value - origin) / unit).ln(),
            Self::Logistic { lower, upper } => (value - lower).ln() - (upper - value).ln(),
        }
    }
}

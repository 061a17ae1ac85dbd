//! The public methods that many models have, each written once.

/// Defines the one that is named.
macro_rules! model_methods {
    (param of $($table:ident).+) => {
        /// The value of one of the [`params`](Self::params).
        ///
        /// # Errors
        /// If no parameter has this name. The error lists those that exist.
        pub fn param(&self, name: &str) -> $crate::Result<f64> {
            self.$($table).+.value_of(name)
        }
    };
    (set_param) => {
        /// Changes one parameter. An `f64` changes only its value. A [`Param`](crate::Param) replaces it
        /// whole, though a shared parameter stays shared.
        ///
        /// # Errors
        /// If no parameter has this name, or the new one is invalid or outside its bounds. The model
        /// is then as it was.
        pub fn set_param(&mut self, name: &str, change: impl $crate::params::ParamChange) -> $crate::Result<()> {
            self.reaching_to(name).changed(name, change).map(|changed| *self = changed)
        }
    };
    (with_memory_limit) => {
        /// Sets the most memory that one call may need, as [`Gp::with_memory_limit`](crate::Gp::with_memory_limit).
        #[must_use]
        pub fn with_memory_limit(self, bytes: u64) -> Self {
            Self { memory_limit: bytes, ..self }
        }
    };
    (with_inducing_points) => {
        /// Works through `count` inducing points, chosen among the rows, in O(n·count²). There are fewer if more would
        /// add nothing.
        ///
        /// What they leave out of the latent function counts as an effect of each row's own, as in FITC.
        #[must_use]
        pub fn with_inducing_points(self, count: usize) -> Self {
            Self { inducing: Some($crate::solver::InducingPoints::Count(count)), neighbors: None, ..self }
        }

        /// The same with these points.
        #[must_use]
        pub fn with_inducing_points_at(self, points: &(impl $crate::data::Inputs + ?Sized)) -> Self {
            Self { inducing: Some($crate::solver::InducingPoints::at(points)), neighbors: None, ..self }
        }

        /// Works by [Vecchia's approximation](crate::vecchia) with `count` neighbours, in O(n·count³), and with no inducing points.
        /// It suits maps with much detail. A row that says little, such as a label, calls for more neighbours than a measurement does.
        #[must_use]
        pub fn with_neighbors(self, count: usize) -> Self {
            Self { neighbors: Some(count), inducing: None, ..self }
        }
    };
    (fit_report) => {
        /// How the fit went, or `None` if this was not fitted or its rows have changed since.
        pub fn fit_report(&self) -> Option<&$crate::fit::FitReport> {
            self.report.as_ref()
        }
    };
}

pub(crate) use model_methods;

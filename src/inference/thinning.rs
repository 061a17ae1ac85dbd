//! How a model that may have inducing points chooses them.

use crate::Result;
use crate::data::Observations;
use crate::fit::{FitOptions, Found};
use crate::kernels::BoxedKernel;
use crate::params::Tabulated;
use crate::solver::{InducingPoints, Plan};

/// The model's first slots are its kernel's.
pub(crate) trait Thinned: Tabulated {
    /// Its kernel, any inducing points, and its memory limit.
    fn parts(&self) -> (&BoxedKernel, Option<&InducingPoints>, u64);

    /// For Vecchia's approximation, which it may have instead.
    fn neighbors(&self) -> Option<usize>;

    fn with_inducing(&self, points: Option<InducingPoints>) -> Self;

    fn plan(&self, x: &nalgebra::DMatrix<f64>) -> Plan {
        let (kernel, inducing, limit) = self.parts();
        Plan::through(
            (inducing, self.neighbors()),
            kernel.term(self.table().slot_values()),
            crate::numeric::Points::of(x),
            limit,
        )
    }

    /// With its points chosen among the rows, for the values as written.
    fn thinned(&self, data: &Observations) -> Result<Self> {
        let (kernel, inducing, limit) = self.parts();
        let kernel = Some(kernel.term(self.table().slot_values()));
        Ok(self
            .with_inducing(inducing.map(|points| points.among(data, kernel, limit)).transpose()?))
    }

    /// Runs a `search` with points that cover the rows evenly. On several columns the kernel that it finds may need others,
    /// so they are chosen again, and a local search follows. Returns the model with the last points.
    fn searched(
        &self,
        data: &Observations,
        options: &FitOptions<'_>,
        search: impl Fn(&Self, &FitOptions<'_>) -> Result<Found>,
    ) -> Result<(Self, Found)> {
        let open = self.with_inducing(self.parts().1.map(InducingPoints::reopened));
        let (_, inducing, limit) = open.parts();
        let model =
            self.with_inducing(inducing.map(|points| points.among(data, None, limit)).transpose()?);
        let first = search(&model, options)?;
        let is_open = matches!(inducing, Some(&InducingPoints::Count(count)) if count < data.len())
            && data.x.ncols() > 1;
        let Some(options) = options.following(&first.report).filter(|_| is_open) else {
            return Ok((model, first));
        };
        let model = open.with_values(&first.values).thinned(data)?;
        let mut second = search(&model, &options.localised())?;
        second.report.follow(&first.report);
        Ok((model, second))
    }
}

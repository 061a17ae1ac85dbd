//! Kernels that are sums and products of others.

use super::builtin::public::{Cosine, Gate, Rbf};
use super::{BoxedKernel, Kernel};
use crate::params::Param;

/// Wilson & Adams' spectral mixture: a sum of `components`, each a wave with a Gaussian envelope in each of the first `columns`.
///
/// With enough components it comes near any stationary kernel. `fit` starts their periods from the data's spectrum. They are
/// named `wave`, `wave_2` and so on. For linear time on a line, add up [`Sho`](crate::Sho) kernels instead.
///
/// ```
/// use covary::{kernels::spectral_mixture, prelude::*};
///
/// assert_eq!(spectral_mixture(2, 1).to_string(), "wave: (rbf on [0] * cosine on [0]) + wave: (rbf on [0] * cosine on [0])");
/// ```
pub fn spectral_mixture(components: usize, columns: usize) -> BoxedKernel {
    let unset = || Param::default_of(1.0);
    let factors = |j| [Rbf::new(unset()).on([j]), Cosine::new(unset()).on([j])];
    let wave: BoxedKernel = (0..columns).flat_map(factors).product();
    std::iter::repeat_n(wave.named("wave"), components).sum()
}

/// One kernel `before` a location in column 0, and another `after` it, independent of the first.
///
/// `fit` learns the parameters `NAME.location` and `NAME.width`, and searches all the data for the location. Each change point in a
/// model needs its own `name`. For another column, multiply by [`Gate`]s with [shared](Param::shared) parameters.
///
/// ```
/// use covary::{kernels::change_point, prelude::*};
///
/// let x = Vec::from_iter((0..40).map(f64::from));
/// let y = Vec::from_iter(x.iter().map(|x| if *x < 25.0 { 1.0 } else { 4.0 } + 0.1 * (x * x).sin()));
/// let kernel = change_point("dam", Constant::new(1.0), Constant::new(1.0), 10.0, 1.0);
/// let location = Gp::new(kernel).fit(&x, &y)?.gp().param("dam.location")?;
/// assert!(24.0 < location && location < 25.0);
/// # Ok::<(), covary::Error>(())
/// ```
pub fn change_point(
    name: &str,
    before: impl Kernel,
    after: impl Kernel,
    location: impl Into<Param>,
    width: impl Into<Param>,
) -> BoxedKernel {
    let (location, width) = (shared(name, "location", location), shared(name, "width", width));
    gated(before, Gate::before(&location), &width) + gated(after, Gate::after(&location), &width)
}

/// One kernel `inside` a stretch of column 0, and another `outside` it.
///
/// Its parameters are `NAME.start`, `NAME.end` and `NAME.width`. Should a fit put the end before the start, the two kernels have
/// changed places. Otherwise it is as [`change_point`].
///
/// ```
/// use covary::{kernels::window, prelude::*};
///
/// let kernel = window("strike", Constant::new(9.0), Constant::new(1.0), [10.0, 20.0], 0.1);
/// let k = kernel.matrix(&[0.0, 15.0], &[15.0, 30.0])?;
/// approx::assert_relative_eq!(k.as_slice(), &[0.0, 9.0, 1.0, 0.0][..], epsilon = 1e-15);
/// # Ok::<(), covary::Error>(())
/// ```
pub fn window(
    name: &str,
    inside: impl Kernel,
    outside: impl Kernel,
    [start, end]: [impl Into<Param>; 2],
    width: impl Into<Param>,
) -> BoxedKernel {
    let (start, end) = (shared(name, "start", start), shared(name, "end", end));
    let width = shared(name, "width", width);
    gated(inside, Gate::between(&start, &end), &width)
        + gated(outside, Gate::between(&end, &start), &width)
}

fn shared(name: &str, part: &str, param: impl Into<Param>) -> Param {
    let mut param = param.into();
    param.shared.get_or_insert_with(|| format!("{name}.{part}"));
    param
}

fn gated(kernel: impl Kernel, gate: Gate, width: &Param) -> BoxedKernel {
    kernel.boxed() * gate.with_width(width).on([0])
}

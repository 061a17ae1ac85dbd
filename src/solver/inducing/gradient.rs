//! The derivatives of ½ tr(M·dA) through inducing points, for M = Σ a·bᵀ − A⁻¹.
//!
//! With C = Kuu⁻¹Kuf, and M′ as M without its diagonal, they are C·M′ by Kuf, −½·C·M′·Cᵀ by Kuu, and ½·Mᵢᵢ by
//! each row's prior variance.

use super::features::{Features, JITTER};
use crate::Result;
use crate::kernels::{Contraction, Products, Term};
use crate::numeric::{Points, memory, tiles, vector};
use crate::solver::Derivatives;
use crate::solver::factorization::Differentiation;
use nalgebra::{DMatrix, DVector};

/// What some rows add.
struct Sums {
    gradient: Vec<f64>,
    /// F·M′·Fᵀ.
    square: DMatrix<f64>,
    /// A column for each slot: dKuf·v, and for each chunk of the rows, dKfu·Cv.
    at_points: DMatrix<f64>,
    at_rows: Vec<DMatrix<f64>>,
}

/// Adds Σ `weights`∘dK(a, b) to the `gradient`. Returns dK·`of_b` above dKᵀ·`of_a`, a column for each slot.
fn contract(
    kernel: Term<'_>,
    [a, b]: [Points<'_>; 2],
    weights: &DMatrix<f64>,
    [of_a, of_b]: [&[f64]; 2],
    gradient: &mut [f64],
) -> DMatrix<f64> {
    let alpha = &[of_a, of_b].concat();
    let mut all = DMatrix::zeros(alpha.len(), kernel.theta.len());
    for (rows, others) in tiles(a.len(), b.len()) {
        let block = weights.view_range(rows.clone(), others.clone()).into_owned();
        let columns = a.len() + others.start..a.len() + others.end;
        let products = Products { alpha, rows: rows.clone(), columns, vectors: all.as_mut_slice() };
        kernel.differentiate(
            a.rows(rows),
            b.rows(others),
            &mut Contraction::new(block.as_slice(), gradient, Some(products)),
        );
    }
    all
}

/// `covariance` is (ZZᵀ)⁻¹, `scales` are D^−½, and `precisions` are the diagonal of A⁻¹.
///
/// The products with the multiplicand v are those of dQ. They serve only for the curvature, and the diagonal's part
/// would cost O(nm²) for each slot.
pub(super) fn derivatives(
    features: &Features,
    covariance: &DMatrix<f64>,
    scales: &[f64],
    precisions: &[f64],
    request: Differentiation<'_>,
) -> Result<Derivatives> {
    let Differentiation { solution, weights: alphas, jitter, multiplicand, partner, .. } = request;
    let gram = request.covariance.gram().expect("it was chosen for a kernel");
    let ((m, n), slots) = (features.matrix.shape(), gram.kernel.theta.len());
    let (points, factor) = (Points::of(&features.points), &features.factor);
    let squares = alphas.chunks_exact(n).chain(solution.corrections.iter()).map(|a| [a, a]);
    let pairs = Vec::from_iter(
        squares.chain(partner.zip(multiplicand).into_iter().flat_map(|(u, v)| [[u, v], [v, u]])),
    );
    let projected = Vec::from_iter(pairs.iter().map(|[a, _]| features.times(a)));
    let diagonal_of = |pairs: &[[&[f64]; 2]]| {
        Vec::from_iter(
            (0..n).map(|i| pairs.iter().map(|[a, b]| a[i] * b[i]).sum::<f64>() - precisions[i]),
        )
    };
    let diagonal = diagonal_of(&pairs);
    let v = multiplicand.unwrap_or(&alphas[..n]);
    let mut carried = features.times(v);
    factor.solve_upper(carried.as_mut_slice());

    let start = || Sums {
        gradient: vec![0.0; slots],
        square: DMatrix::zeros(m, m),
        at_points: DMatrix::zeros(m, slots),
        at_rows: Vec::new(),
    };
    let stripes = features.fold(start, |sums, rows, own| {
        // F·A⁻¹ = (ZZᵀ)⁻¹·F·D⁻¹.
        let mut weights = covariance * own;
        for ((mut column, own), i) in
            weights.column_iter_mut().zip(own.column_iter()).zip(rows.clone())
        {
            column.axpy(-diagonal[i], &own, -scales[i] * scales[i]);
            projected.iter().zip(&pairs).for_each(|(a, [_, b])| column.axpy(b[i], a, 1.0));
        }
        sums.square.gemm(1.0, &weights, &own.transpose(), 1.0);
        factor.solve_upper_columns(weights.as_mut_slice());
        let both = [points, gram.points.rows(rows.clone())];
        let products = contract(
            gram.kernel,
            both,
            &weights,
            [carried.as_slice(), &v[rows]],
            &mut sums.gradient,
        );
        sums.at_points += products.rows(0, m);
        sums.at_rows.push(products.rows_range(m..).into());
    });
    let mut total = start();
    for stripe in stripes {
        vector::add_scaled(&mut total.gradient, 1.0, &stripe.gradient);
        total.square += stripe.square;
        total.at_points += stripe.at_points;
        total.at_rows.extend(stripe.at_rows);
    }
    let Sums { mut gradient, mut square, mut at_points, at_rows } = total;
    factor.solve_upper_columns(square.as_mut_slice());
    square.transpose_mut();
    factor.solve_upper_columns(square.as_mut_slice());
    square.set_diagonal(&(square.diagonal() * (1.0 + JITTER)));
    at_points -= contract(
        gram.kernel,
        [points; 2],
        &(square * -0.5),
        [carried.as_slice(); 2],
        &mut gradient,
    )
    .rows(0, m);
    gram.add_diagonal_gradient(|row| 0.5 * (1.0 + jitter) * diagonal[row], &mut gradient);

    let mut products = memory::with_capacity(n * slots)?;
    factor.solve_lower_columns(at_points.as_mut_slice());
    for (slot, through) in at_points.column_iter().enumerate() {
        let direct = at_rows
            .iter()
            .flat_map(|chunk| &chunk.as_slice()[slot * chunk.nrows()..][..chunk.nrows()]);
        products.extend(
            features
                .transpose_times(&DVector::from(through))
                .iter()
                .zip(direct)
                .map(|(a, b)| a + b),
        );
    }
    let mut by_noise = diagonal_of(&pairs[..solution.columns + solution.corrections.rank()]);
    vector::map(&mut by_noise, |entry| 0.5 * entry);
    let sensitivity = (0..n)
        .map(|i| {
            (by_noise[i] + precisions[i])
                * (features.matrix.column(i).norm_squared() + features.left_out[i])
        })
        .sum();
    gradient.extend([vector::sum(&by_noise), vector::sum(alphas)]);
    Ok(Derivatives { gradient, sensitivity, by_noise, products })
}

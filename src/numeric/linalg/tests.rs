//! Every routine against nalgebra, for every tile shape and for sizes around each block's edge.

use super::panels::Storage;
use super::tile::Isa;
use super::*;
use crate::Result;
use approx::assert_abs_diff_eq;
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn cases() -> impl Iterator<Item = (Isa, usize)> {
    let isas = [1, 2, 4, 8].map(Isa::Emulated).into_iter().chain([Isa::detect()]);
    isas.flat_map(|isa| [1, 2, 11, 12, 13, 25, 95, 96, 97, 193, 301].map(|n| (isa, n)))
}

fn random(rows: usize, columns: usize) -> DMatrix<f64> {
    let mut rng = StdRng::seed_from_u64((rows * 1000 + columns) as u64);
    DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
}

fn positive_definite(n: usize) -> DMatrix<f64> {
    let root = random(n, n);
    &root * root.transpose() / n as f64 + DMatrix::identity(n, n)
}

fn store(isa: Isa, shape: Storage, matrix: &DMatrix<f64>) -> Panels {
    let (rows, columns) = matrix.shape();
    let mut panels = Panels::zeros(isa, shape, 0..rows, 0..columns).unwrap();
    panels.write_block(0..rows, 0..columns, matrix.as_slice());
    panels
}

fn load(panels: &Panels, rows: usize, columns: usize) -> DMatrix<f64> {
    let mut matrix = DMatrix::from_element(rows, columns, f64::NAN);
    panels.read_block(0..rows, 0..columns, matrix.as_mut_slice());
    matrix
}

fn factor(isa: Isa, matrix: &DMatrix<f64>) -> Result<Cholesky, usize> {
    Cholesky::new(store(isa, Storage::Lower, matrix), matrix.nrows())
}

#[test]
fn factor_and_solves_match_nalgebra() {
    for (isa, n) in cases() {
        let matrix = positive_definite(n);
        let (ours, theirs) = (factor(isa, &matrix).unwrap(), matrix.cholesky().unwrap());
        assert_abs_diff_eq!(load(&ours.lower, n, n), theirs.l(), epsilon = 1e-13);
        assert_abs_diff_eq!(ours.log_determinant(), theirs.ln_determinant(), epsilon = 1e-11);

        let b: DVector<f64> = random(n, 1).column(0).into();
        let mut x = b.clone();
        ours.solve(x.as_mut_slice());
        assert_abs_diff_eq!(x, theirs.solve(&b), epsilon = 1e-13);

        for count in [27, 61] {
            let mut x = random(n, count);
            ours.solve_lower_columns(x.as_mut_slice());
            ours.solve_upper_columns(x.as_mut_slice());
            assert_abs_diff_eq!(x, theirs.solve(&random(n, count)), epsilon = 1e-13);
        }

        let b = random(29, n);
        let mut rows = store(isa, Storage::Full, &b);
        ours.solve_rows(&mut rows);
        let expected = theirs.l().solve_lower_triangular(&b.transpose()).unwrap().transpose();
        assert_abs_diff_eq!(load(&rows, 29, n), expected, epsilon = 1e-13);
        let mut squares = [0.0; 29];
        rows.row_squares(&mut squares);
        (0..29).for_each(|i| {
            assert_abs_diff_eq!(squares[i], expected.row(i).norm_squared(), epsilon = 1e-11)
        });
    }
}

#[test]
fn inverse_blocks_match_nalgebra() {
    for (isa, n) in cases() {
        let matrix = positive_definite(n);
        let inverse = InverseFactor::new(&factor(isa, &matrix).unwrap()).unwrap();
        let expected = matrix.try_inverse().unwrap();
        for rows in blocks(0..n, BAND) {
            for columns in blocks(0..rows.end, BAND) {
                let block = inverse.upper().negated_square(rows.clone(), columns.clone()).unwrap();
                for (i, j) in rows
                    .clone()
                    .flat_map(|i| columns.clone().map(move |j| (i, j)))
                    .filter(|(i, j)| j <= i)
                {
                    assert_abs_diff_eq!(-block.get(i, j), expected[(i, j)], epsilon = 1e-13);
                }
            }
        }
    }
}

#[test]
fn a_dependent_row_is_reported() {
    for (isa, n) in cases().filter(|&(_, n)| n > 10) {
        let mut root = random(n, 2 * n);
        root.set_row(n - 2, &root.row(0).clone_owned());
        assert_eq!(factor(isa, &(&root * root.transpose())).err(), Some(n - 2));
    }
}

#[test]
fn the_least_eigenvalue_is_found_when_it_stands_apart() {
    let root = random(40, 39);
    let matrix = &root * root.transpose() + DMatrix::identity(40, 40) * 1e-8;
    let scaled =
        DMatrix::from_fn(40, 40, |i, j| matrix[(i, j)] / (matrix[(i, i)] * matrix[(j, j)]).sqrt());
    let estimate = factor(Isa::detect(), &matrix).unwrap().least_scaled_eigenvalue();
    assert_abs_diff_eq!(estimate / scaled.symmetric_eigenvalues().min(), 1.0, epsilon = 1e-3);
}

#[test]
fn pivoted_factor_recovers_a_matrix_of_low_rank() {
    for (isa, n) in cases() {
        let rank = n.div_ceil(2);
        let root = random(n, rank);
        let matrix = &root * root.transpose();
        let lower = store(isa, Storage::Lower, &matrix);
        let factor = PivotedFactor::new(lower, matrix.diagonal().as_slice(), "x").unwrap();
        let identity = DMatrix::<f64>::identity(rank, rank);
        let mut entries = identity.iter().copied();
        let f = factor.times_draws(rank, &mut || entries.next().unwrap()).unwrap();
        assert_abs_diff_eq!(&f * f.transpose(), matrix, epsilon = 1e-10);
    }
}

#[test]
fn pivoted_factor_refuses_an_indefinite_matrix() {
    let matrix = DMatrix::from_row_slice(2, 2, &[1.0, 1.5, 1.5, 1.0]);
    let lower = store(Isa::detect(), Storage::Lower, &matrix);
    assert!(PivotedFactor::new(lower, &[1.0, 1.0], "x").is_err());
}

#[test]
fn a_factor_grows_and_shrinks_to_what_factoring_gives() {
    for (isa, n) in cases() {
        let matrix = positive_definite(n);
        let whole = factor(isa, &matrix).unwrap();
        // The padding is compared too, since later solves read it.
        let assert_same = |ours: &Cholesky, matrix: DMatrix<f64>| {
            let expected = factor(isa, &matrix).unwrap();
            let padded = expected.lower.rows().end;
            assert_eq!((ours.order, ours.lower.rows()), (expected.order, 0..padded));
            let load = |factor: &Cholesky| load(&factor.lower, padded, padded);
            assert_abs_diff_eq!(load(ours), load(&expected), epsilon = 1e-13);
        };
        for row in [0, n / 2, n.saturating_sub(2), n - 1] {
            assert_same(
                &whole.without(row).unwrap(),
                matrix.clone().remove_row(row).remove_column(row),
            );

            let mut part = whole.clone();
            part.truncate(row);
            assert_same(&part, matrix.view((0, 0), (row, row)).into());
            let entries = |rows: std::ops::Range<usize>, column, block: &mut [f64]| {
                block.copy_from_slice(
                    matrix.view_range(rows, column..=column).clone_owned().as_slice(),
                );
            };
            assert!(part.extend(n, &entries).unwrap());
            assert_same(&part, matrix.clone());
        }
    }
}

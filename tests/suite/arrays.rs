//! ndarray's arrays as points and targets.

use crate::common::*;
use covary::prelude::*;
use ndarray::{Array1, Array2, ShapeBuilder, s};

#[test]
fn any_memory_order_gives_the_same_points() {
    let (expected, y) = (scatter(5, 3, 1), grid(0.0, 1.0, 5));
    let entry = |(i, j): (usize, usize)| expected[(i, j)];
    let (by_rows, by_columns) =
        (Array2::from_shape_fn((5, 3), entry), Array2::from_shape_fn((5, 3).f(), entry));
    let transposed = Array2::from_shape_fn((3, 5), |(j, i)| entry((i, j)));
    let spaced = Array2::from_shape_fn((10, 3), |(i, j)| entry((i / 2, 2 - j)));
    let backwards: Array1<f64> = y.iter().rev().copied().collect();
    let gp = Gp::new(Rbf::ard([1.0, 2.0, 3.0]));
    for x in [by_rows.view(), by_columns.view(), transposed.t(), spaced.slice(s![..;2, ..;-1])] {
        let posterior = gp.condition(&x, &backwards.slice(s![..;-1])).unwrap();
        assert_eq!((posterior.inputs(), posterior.targets().as_slice()), (&expected, &y[..]));
        assert_eq!(
            posterior.mean_at(&x.row(1)),
            posterior.mean_at(&[0, 1, 2].map(|j| entry((1, j))))
        );
    }
    assert_eq!(gp.predict(&by_rows), gp.predict(&expected));
}

#[test]
fn other_numbers_convert_and_faults_are_located() {
    let gp = Gp::new(Rbf::new(1.0));
    let posterior = gp.condition(&Array1::from(vec![1i32, 3]), &Array1::from(vec![0.5f32, 2.0]));
    assert_eq!(posterior.unwrap().inputs().as_slice(), [1.0, 3.0]);
    let mut x = Array2::zeros((3, 2).f());
    x[(2, 1)] = f64::NAN;
    assert_says(gp.predict(&x), &["row 2", "column 1"]);
}

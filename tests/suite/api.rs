//! The forms that calls can take, and the names of parameters.

use crate::common::*;
use approx::assert_relative_eq;
use covary::prelude::*;
use nalgebra::{DMatrix, DVector, dvector};

#[test]
fn models_can_be_kept_and_shared() {
    fn is_plain<T: Clone + std::fmt::Debug + Send + Sync + 'static>() {}
    is_plain::<(Gp, Posterior, BoxedKernel, Prediction, covary::Error, FitOptions<'static>)>();

    let boxed: Box<dyn Process> = Box::new(Gp::new(Rbf::new(1.0)).with_mean(2.0));
    let slice: &[f64] = &[0.0, 1.0];
    assert_eq!(boxed.predict_mean(slice).unwrap(), dvector![2.0, 2.0]);
    assert_eq!(boxed.as_ref().predict_mean(&slice).unwrap(), dvector![2.0, 2.0]);
}

#[test]
#[allow(clippy::needless_borrows_for_generic_args, clippy::useless_vec)]
fn every_form_of_points_means_the_same() {
    let kernel = Rbf::new(2.0);
    let on_a_line =
        |result: covary::Result<_>| assert_eq!(result, kernel.matrix(&[1.0, 2.0, 4.0], &[0.0]));
    on_a_line(kernel.matrix(&[1.0, 2.0, 4.0][..], &vec![0.0]));
    on_a_line(kernel.matrix(&&[1.0, 2.0, 4.0][..], &[[0.0]]));
    on_a_line(kernel.matrix(&dvector![1.0, 2.0, 4.0], &[0.0f32]));
    on_a_line(kernel.matrix(&[1, 2, 4], &[0u64]));

    let rows = [[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]];
    let origin = [[0.0, 0.0]];
    let in_a_plane = |result: covary::Result<_>| assert_eq!(result, kernel.matrix(&rows, &origin));
    let wide = DMatrix::from_row_slice(3, 3, &[9.0, 1.0, 2.0, 9.0, 3.0, 4.0, 9.0, 5.0, 7.0]);
    in_a_plane(kernel.matrix(&rows[..], &origin.to_vec()));
    in_a_plane(kernel.matrix(&rows.map(Vec::from).to_vec(), &origin));
    in_a_plane(kernel.matrix(&rows.iter().map(|row| &row[..]).collect::<Vec<_>>(), &origin));
    in_a_plane(kernel.matrix(&wide.columns(1, 2), &DMatrix::<f64>::zeros(1, 2)));
    in_a_plane(kernel.matrix(&Rows::new(&vec![1, 2, 3, 4, 5, 7], 2), &[DVector::<f32>::zeros(2)]));

    let prior = Gp::new(Linear::new());
    assert_eq!(prior.predict_at(&3), Ok((0.0, 9.0)));
    assert_eq!(prior.predict_at(&vec![3.0, 4.0]), prior.predict_at(&wide.view((1, 1), (1, 2))));
}

#[test]
fn skipped_rows_may_hold_anything() {
    let gp = Gp::new(Rbf::new(1.0));
    let targets = Targets::new(&[1.0, f64::NAN, 2.0])
        .with_noise_std_devs(&[0.5, f64::NAN, 2.0])
        .skip_missing();
    let with_gap = gp.condition(&[0.0, f64::NAN, 1.0], &targets).unwrap();
    let without = gp
        .condition(&[0.0, 1.0], &Targets::new(&[1.0, 2.0]).with_noise_variances(&[0.25, 4.0]))
        .unwrap();
    assert_eq!((with_gap.inputs(), with_gap.weights()), (without.inputs(), without.weights()));
    assert_eq!(gp.predict(&[0.0, 1.0, 2.0]).unwrap().log_density(&targets).unwrap().len(), 2);
}

#[test]
fn parameters_are_named_by_their_place() {
    let kernel = Rbf::new(50.0).named("trend")
        + (Periodic::new(1.0) * Rbf::new(90.0)).named("season")
        + Matern::ard([1.0, 2.0]).on([0, 2])
        + Linear::new() * Linear::new()
        + (Constant::new(1.0).on([1]).named("inner") + Cosine::new(Param::new(3.0).shared("p")))
            .named("trend");
    let expected = "trend.variance trend.length_scale season.periodic.variance season.periodic.period \
        season.periodic.length_scale season.rbf.variance season.rbf.length_scale matern.variance \
        matern.length_scale[0] matern.length_scale[1] linear.variance linear_2.variance \
        trend_2.inner.variance trend_2.cosine.variance p noise_variance mean";
    let gp = Gp::new(kernel);
    assert_eq!(names(&gp).join(" "), expected);
    assert_says(
        gp.param("trend.length"),
        &["\"trend.length\"", "trend.length_scale", "noise_variance"],
    );

    let clashing = Gp::new(Linear::new() + Linear::new().named("linear_2") + Linear::new());
    assert_eq!(
        names(&clashing)[..3],
        ["linear.variance", "linear_2.variance", "linear_3.variance"]
    );
}

#[test]
fn set_param_changes_the_value_or_the_whole_parameter() {
    let mut gp = Gp::new(Rbf::new(Param::fixed(1.0).with_bounds(0.5, 4.0)));
    gp.set_param("rbf.length_scale", 2.0).unwrap();
    assert!(gp.params()[1].is_fixed());
    assert_eq!(gp.kernel().matrix(&[0.0], &[1.0]), Rbf::new(2.0).matrix(&[0.0], &[1.0]));

    let before = gp.params().to_vec();
    assert_says(gp.set_param("rbf.length_scale", 5.0), &["rbf.length_scale", "bounds"]);
    assert_says(gp.set_param("noise_variance", -1.0), &["noise_variance", "not negative"]);
    assert_says(gp.set_param("mean", Param::new(f64::NAN).shared("m")), &["finite"]);
    assert_eq!(gp.params(), before);

    gp.set_param("rbf.length_scale", Param::new(5.0)).unwrap();
    assert_eq!((gp.params()[1].is_fixed(), gp.params()[1].bounds()), (false, None));

    let mut broken = Gp::new(Rbf::new(-1.0)).with_noise_variance(-1.0);
    broken.set_param("rbf.length_scale", 1.0).unwrap();
    broken.set_param("noise_variance", 1.0).unwrap();
    assert!(broken.predict(&[0.0]).is_ok());
}

#[test]
fn a_shared_parameter_is_one_parameter() {
    let (x, y) = ([0.0, 0.7, 2.0], [0.0, 1.0, 0.3]);
    let kernel = |length: Param| Rbf::new(length.clone()) + Matern::new(length);
    let mut shared = Gp::new(kernel(Param::new(1.0).shared("l"))).with_noise_variance(0.1);
    shared.set_param("l", Param::new(1.5)).unwrap();
    assert_eq!(names(&shared), ["rbf.variance", "l", "matern.variance", "noise_variance", "mean"]);

    let gradient =
        |gp: &Gp| gp.condition(&x, &y).unwrap().log_marginal_likelihood_gradient().unwrap();
    let apart = gradient(&Gp::new(kernel(1.5.into())).with_noise_variance(0.1));
    assert_relative_eq!(gradient(&shared)[1], apart[1] + apart[3]);
}

#[test]
fn chains_and_column_selections_mean_what_they_say() {
    let x = scatter(6, 3, 0);
    let matrix = |kernel: BoxedKernel| kernel.matrix(&x, &x).unwrap();
    let separable = [1.0, 2.0, 3.0]
        .into_iter()
        .enumerate()
        .map(|(column, length)| Rbf::new(length).on([column]));
    assert_relative_eq!(
        matrix(separable.product()),
        matrix(Rbf::ard([1.0, 2.0, 3.0]).boxed()),
        epsilon = 1e-15
    );
    assert_relative_eq!(
        matrix((0..3).map(|column| Linear::new().on([column])).sum()),
        &x * x.transpose(),
        epsilon = 1e-14
    );
    assert_eq!(matrix(Rbf::new(1.0).on([0]).on(vec![2, 1])), matrix(Rbf::new(1.0).on(2..3)));
    assert_eq!(matrix(std::iter::empty::<Rbf>().sum()), DMatrix::zeros(6, 6));
    assert_eq!(matrix(std::iter::empty::<Rbf>().product()), DMatrix::repeat(6, 6, 1.0));

    let mut long = Constant::new(1.0).boxed();
    (1..10_000).for_each(|_| long += Constant::new(1.0));
    long *= Constant::new(2.0);
    assert_eq!(long.matrix(&[0.0], &[0.0]).unwrap()[(0, 0)], 20_000.0);
}

#[test]
fn the_printed_model_is_a_table_in_which_names_stay_text() {
    let kernel = Rbf::new(Param::fixed(2.5)).named("a\n\x1b[2Jb")
        * Linear::new().with_variance(Param::new(1.2345678e-7).with_bounds(0.0, 1.0));
    let printed =
        Gp::new(kernel).with_noise_variance(1.0).condition(&[0.0], &[0.0]).unwrap().to_string();
    let expected = r"Gaussian process posterior on 1 point
kernel: (a\n\u{1b}[2Jb: rbf) * linear
log marginal likelihood: -0.9189

parameter                       value
a\n\u{1b}[2Jb.variance              1
a\n\u{1b}[2Jb.length_scale        2.5    fixed
linear.variance             1.2346e-7    within 0.0 to 1.0
noise_variance                      1
mean                                0";
    assert_eq!(printed, expected);
}

//! Maps, and tables too large for the exact model.

use crate::data::{Data, columns, table};
use crate::{Marks, Outcome};
use covary::local::LocalGp;
use covary::prelude::*;
use covary::vecchia::VecchiaGp;

pub const NEIGHBORS: usize = 30;

pub fn exponential(length: f64) -> Matern {
    Matern::new(length).with_nu(0.5)
}

/// The RMSE, the CRPS, and the share within the 95% interval.
fn scores(posterior: &Posterior, test: &Data) -> Outcome<[f64; 3]> {
    let prediction = posterior.predict_observed(&test.x)?;
    Ok([prediction.rmse(&test.y)?, prediction.crps(&test.y)?, prediction.coverage(&test.y, 0.95)?])
}

pub fn heaton(name: &str) -> Outcome<(Data, Data)> {
    let all = table(&format!("spatial/heaton_{name}"))?;
    Ok(Data { x: all.columns(0, 2).into(), y: all.column(2).into() }
        .split(|row| all[(row, 3)] == 1.0))
}

/// The fit that best fills gaps in the training rows, which are squares of half a degree.
fn chosen(marks: &Marks, train: &Data) -> Outcome<Posterior> {
    let turned = |nu| Matern::ard([1.0; 2]).with_nu(nu).with_angle(0.0);
    let kernels = [
        ("exponential", exponential(1.0).boxed()),
        ("exponential at an angle", turned(0.5).boxed()),
        ("Matérn 3/2 + exponential", Matern::new(1.0).with_nu(1.5) + exponential(1.0)),
        ("the same, the first at an angle", turned(1.5) + exponential(1.0)),
        ("the same, both at angles", turned(1.5) + turned(0.5)),
    ];
    let square = |place: [f64; 2]| {
        ((2.0 * place[0]).floor() + 2.0 * (2.0 * place[1]).floor()).rem_euclid(5.0) as u8
    };
    let folds = Vec::from_iter(train.x.row_iter().map(|x| square([x[0], x[1]])));
    let mut fits = Vec::new();
    for (name, kernel) in kernels {
        let posterior = VecchiaGp::new(Gp::new(kernel).with_mean(Mean::linear()), NEIGHBORS)
            .fit(&train.x, &train.y)?;
        let crps = posterior.cross_validate(&folds)?.crps(&train.y)?;
        marks.show(&format!("  {name}: CRPS in training gaps"), crps);
        fits.push((crps, posterior));
    }
    Ok(fits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or("there are no kernels")?.1)
}

pub fn run(marks: &mut Marks) -> Outcome {
    let (train, test) = heaton("satellite")?;
    let model = VecchiaGp::new(Gp::new(exponential(1.0)).with_mean(Mean::linear()), NEIGHBORS);
    // The first marks are GPBoost's figures and 1%, and the others the competition's best.
    for (name, posterior, [rmse, crps]) in [
        ("satellite, exponential", model.fit(&train.x, &train.y)?, [1.670, 0.858]),
        ("satellite, chosen", chosen(marks, &train)?, [1.53, 0.83]),
    ] {
        let found = scores(&posterior, &test)?;
        marks.at_most(&format!("{name}: RMSE"), found[0], rmse);
        marks.at_most(&format!("{name}: CRPS"), found[1], crps);
        marks.near(&format!("{name}: within the 95% interval"), found[2], 0.945, 0.025);
    }
    let (train, test) = heaton("simulated")?;
    let [rmse, _, coverage] = scores(&model.fit(&train.x, &train.y)?, &test)?;
    marks.at_most("simulated, exponential: RMSE", rmse, 0.85);
    marks.show("simulated, exponential: within the 95% interval", coverage);

    let folds = table("regression/kin40k_test_fold")?;
    let (train, test) = Data::read("regression/kin40k")?.split(|row| folds[row] == 0.0);
    let posterior =
        VecchiaGp::new(Gp::new(Rbf::ard([1.0; 8])), NEIGHBORS).fit(&train.x, &train.y)?;
    let [rmse, _, coverage] = scores(&posterior, &test)?;
    marks.at_most("kin40k, RBF: RMSE", rmse, 0.111);
    marks.show("kin40k, RBF: within the 95% interval", coverage);
    argo(marks)?;

    let meuse = columns("spatial/meuse", &["x", "y", "zinc", "dist"])?;
    let (x, y) = (
        meuse
            .select_columns(&[0, 1, 3])
            .map_with_location(|_, j, x| if j == 2 { x.sqrt() } else { x }),
        meuse.column(2).map(f64::ln),
    );
    let error = |gp: Gp| gp.fit(&x, &y)?.leave_one_out()?.rmse(&y);
    let plain = Gp::new(Spherical::new(1.0).on([0, 1]));
    marks.at_most("Meuse, spherical: leave-one-out RMSE", error(plain.clone())?, 0.39);
    let turned = Gp::new(Spherical::ard([1.0; 2]).with_angle(0.0).on([0, 1]));
    marks.at_most("  at an angle", error(turned)?, 0.39);
    marks.at_most(
        "  with a trend in the root of the distance to the river",
        error(plain.with_mean(Basis::polynomial(1).on([2])))?,
        0.39,
    );
    Ok(())
}

fn argo(marks: &mut Marks) -> Outcome {
    let all = columns("spatial/argo2016", &["lat", "lon", "day", "temp100"])?;
    let (train, test) =
        Data { x: all.columns(0, 3).into(), y: all.column(3).into() }.split(|row| row % 10 == 0);
    let experts = LocalGp::new().fit(&train.x, &train.y)?.predict_observed(&test.x)?.remove(0);
    // A climate and its changes, which vary most with latitude, and eddies. Of six kernels it was the likeliest on the training rows.
    let on_earth = |kernel: Matern| kernel.on_sphere(6371.0).on([0, 1]);
    let (zonal, passing) =
        (|| on_earth(Matern::ard([500.0; 3]).with_nu(0.5)), || exponential(30.0).on([2]));
    let kernel =
        zonal() + zonal() * passing() + on_earth(Matern::new(500.0).with_nu(1.5)) * passing();
    let [rmse, crps, coverage] =
        scores(&VecchiaGp::new(Gp::new(kernel), NEIGHBORS).fit(&train.x, &train.y)?, &test)?;
    marks.at_most("Argo, against local experts: RMSE", rmse, experts.rmse(&test.y)?);
    marks.at_most("Argo, against local experts: CRPS", crps, experts.crps(&test.y)?);
    marks.near("Argo: within the 95% interval", coverage, 0.95, 0.02);
    Ok(())
}

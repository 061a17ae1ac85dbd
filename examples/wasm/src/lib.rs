//! Regression for JavaScript. The module imports nothing, so it needs no glue.

mod models;

use covary::prelude::*;
use std::cell::RefCell;

thread_local! {
    static ROWS: RefCell<(Vec<[f64; 2]>, Vec<f64>)> = RefCell::default();
    static POSTERIOR: RefCell<Option<Posterior>> = RefCell::default();
}

#[unsafe(no_mangle)]
pub extern "C" fn observe(east: f64, north: f64, value: f64) {
    ROWS.with_borrow_mut(|(x, y)| {
        x.push([east, north]);
        y.push(value);
    });
}

/// Says whether the rows could be fitted.
#[unsafe(no_mangle)]
pub extern "C" fn fit() -> bool {
    let fitted = ROWS.with_borrow(|(x, y)| Gp::auto(x, y));
    fitted.map(|posterior| POSTERIOR.set(Some(posterior))).is_ok()
}

/// A quantile of a new value at the point, or NaN if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn quantile(east: f64, north: f64, probability: f64) -> f64 {
    let of =
        |posterior: &Posterior| posterior.predict_observed(&[[east, north]])?.quantile(probability);
    POSTERIOR.with_borrow(|posterior| Some(of(posterior.as_ref()?).ok()?[0])).unwrap_or(f64::NAN)
}

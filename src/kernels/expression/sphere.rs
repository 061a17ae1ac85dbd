//! Latitude and longitude as places in space.

use crate::numeric::{Points, Scratch, cos_pi, sin_pi};

/// The sine and cosine, which are exact at multiples of 90°.
fn sin_cos(degrees: f64) -> (f64, f64) {
    let half_turns = degrees % 360.0 / 180.0;
    (sin_pi(half_turns), cos_pi(half_turns))
}

/// The columns x, y and z.
pub(crate) fn cartesian(latitudes: &[f64], longitudes: &[f64], radius: f64) -> Scratch {
    let n = latitudes.len();
    let mut places = Scratch::new(3 * n);
    for i in 0..n {
        let (sin_lat, cos_lat) = sin_cos(latitudes[i]);
        let (sin_lon, cos_lon) = sin_cos(longitudes[i]);
        for (axis, unit) in [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat].into_iter().enumerate()
        {
            places[axis * n + i] = radius * unit;
        }
    }
    places
}

/// How x, y and z change per degree of latitude, and per degree of longitude, at one row.
pub(crate) fn jacobian(x: Points<'_>, row: usize, radius: f64) -> [[f64; 2]; 3] {
    let [(sin_lat, cos_lat), (sin_lon, cos_lon)] =
        [0, 1].map(|column| sin_cos(x.column(column)[row]));
    [
        [-sin_lat * cos_lon, -cos_lat * sin_lon],
        [-sin_lat * sin_lon, cos_lat * cos_lon],
        [cos_lat, 0.0],
    ]
    .map(|rates| rates.map(|rate| radius * rate.to_radians()))
}

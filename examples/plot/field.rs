//! Filled contours of a function of two variables.

use super::{Mark, Outcome, Panel, Series};
use contour::ContourBuilder;
use plotters::coord::Shift;
use plotters::prelude::*;

/// Every pair of an x and a y, with x changing fastest.
pub fn mesh(x: &[f64], y: &[f64]) -> Vec<[f64; 2]> {
    y.iter().flat_map(|&y| x.iter().map(move |&x| [x, y])).collect()
}

impl Panel {
    /// Shades where `values`, on the [`mesh`] of two even grids, pass each of the ascending `levels`.
    pub fn contours(
        mut self,
        [x, y]: [&[f64]; 2],
        values: &[f64],
        levels: &[f64],
    ) -> Outcome<Self> {
        // The builder puts each value at the centre of a unit cell.
        let place = |grid: &[f64], cells: f64| {
            (grid[0] + (cells - 0.5) * (grid[1] - grid[0])).clamp(grid[0], grid[grid.len() - 1])
        };
        let regions = ContourBuilder::new(x.len(), y.len(), true).contours(values, levels)?;
        for (index, region) in regions.iter().enumerate() {
            // One outline visits every ring from a corner. Holes wind the other way, so stay empty.
            let mut points = Vec::new();
            for polygon in region.geometry() {
                for ring in [polygon.exterior()].into_iter().chain(polygon.interiors()) {
                    points.extend(ring.coords().map(|at| (place(x, at.x), place(y, at.y))));
                    points.push((x[0], y[0]));
                }
            }
            let depth = index as f64 / (levels.len() - 1) as f64;
            let blend = |light: f64, dark: f64| (light + depth * (dark - light)) as u8;
            let colour = RGBColor(blend(240.0, 35.0), blend(247.0, 115.0), blend(235.0, 175.0));
            let label = (!points.is_empty()).then(|| format!("≥ {}", region.threshold()));
            self.series.push(Series { mark: Mark::Region, label, colour, points });
        }
        self.frame = Some([x, y].map(|grid| (grid[0], grid[grid.len() - 1])));
        Ok(self)
    }

    /// A map's legend, in the margin at its right.
    pub(super) fn draw_key(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Outcome {
        let x = area.dim_in_pixel().0 as i32 - 118;
        let labelled =
            self.series.iter().rev().filter_map(|series| Some((series, series.label.as_ref()?)));
        for ((series, label), y) in labelled.zip((50..).step_by(20)) {
            let fill = series.colour.filled();
            match series.mark {
                Mark::Dots(_) => area.draw(&Circle::new((x + 9, y), 3, fill))?,
                Mark::Line(_) => area.draw(&Rectangle::new([(x, y - 1), (x + 18, y + 1)], fill))?,
                _ => area.draw(&Rectangle::new([(x, y - 10), (x + 18, y + 10)], fill))?,
            }
            area.draw(&Text::new(label.as_str(), (x + 24, y - 5), ("sans-serif", 14)))?;
        }
        Ok(())
    }
}

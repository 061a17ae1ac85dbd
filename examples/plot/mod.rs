//! SVG plots for the examples: panels of lines, dots, shaded bands and contours.

// Each example uses only some of this.
#![allow(dead_code, unused_imports)]

mod field;

pub use field::mesh;

use covary::Prediction;
use covary::nalgebra::{DMatrix, DVector};
use plotters::coord::Shift;
use plotters::prelude::*;
use std::error::Error;

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub const NAVY: RGBColor = RGBColor(0, 84, 159);
pub const ORANGE: RGBColor = RGBColor(213, 94, 0);
pub const INK: RGBColor = RGBColor(40, 40, 40);
pub const GREY: RGBColor = RGBColor(170, 170, 170);
const DRAWS: [RGBColor; 3] = [ORANGE, RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

/// `count` evenly spaced points from `from` to `to`.
pub fn grid(from: f64, to: f64, count: usize) -> Vec<f64> {
    (0..count).map(|i| from + (to - from) * i as f64 / (count - 1) as f64).collect()
}

enum Mark {
    Band,
    Region,
    Line(u32),
    Dots(u32),
}

struct Series {
    mark: Mark,
    label: Option<String>,
    colour: RGBColor,
    points: Vec<(f64, f64)>,
}

pub struct Panel {
    title: String,
    axes: [String; 2],
    series: Vec<Series>,
    /// The ranges of a map, which fills its axes and has its legend beside them.
    frame: Option<[(f64, f64); 2]>,
}

impl Panel {
    pub fn new(title: &str, x_label: &str, y_label: &str) -> Self {
        Self {
            title: title.into(),
            axes: [x_label.into(), y_label.into()],
            series: Vec::new(),
            frame: None,
        }
    }

    fn with(
        mut self,
        mark: Mark,
        label: Option<&str>,
        colour: RGBColor,
        x: &[f64],
        y: &[f64],
    ) -> Self {
        let points = x.iter().copied().zip(y.iter().copied()).collect();
        self.series.push(Series { mark, label: label.map(Into::into), colour, points });
        self
    }

    /// The mean, and a band that holds 95% of the probability.
    pub fn prediction(self, x: &[f64], prediction: &Prediction) -> Outcome<Self> {
        Ok(self.band(x, prediction.mean(), prediction.interval(0.95)?))
    }

    pub fn band(
        self,
        x: &[f64],
        mean: &DVector<f64>,
        (lower, upper): (DVector<f64>, DVector<f64>),
    ) -> Self {
        let around: Vec<f64> = x.iter().chain(x.iter().rev()).copied().collect();
        let outline: Vec<f64> = lower.iter().chain(upper.iter().rev()).copied().collect();
        let panel = self.with(Mark::Band, Some("95% interval"), NAVY, &around, &outline);
        panel.line(Some("mean"), NAVY, x, mean.as_slice())
    }

    pub fn line(self, label: Option<&str>, colour: RGBColor, x: &[f64], y: &[f64]) -> Self {
        self.with(Mark::Line(1), label, colour, x, y)
    }

    /// Widens the line that was added last.
    pub fn thick(mut self) -> Self {
        self.series.last_mut().into_iter().for_each(|series| series.mark = Mark::Line(3));
        self
    }

    /// An arrow for each pair of a middle and a vector.
    pub fn arrows(
        self,
        label: &str,
        colour: RGBColor,
        arrows: impl Iterator<Item = ([f64; 2], [f64; 2])>,
    ) -> Self {
        arrows.enumerate().fold(self, |panel, (i, ([x, y], [u, v]))| {
            let outline = [(-0.5, 0.0), (0.5, 0.0), (0.2, 0.15), (0.5, 0.0), (0.2, -0.15)];
            let (x, y) = (
                outline.map(|(along, across)| x + along * u - across * v),
                outline.map(|(along, across)| y + along * v + across * u),
            );
            panel.line((i == 0).then_some(label), colour, &x, &y)
        })
    }

    /// A line for each column of `draws`.
    pub fn draws(self, x: &[f64], draws: &DMatrix<f64>) -> Self {
        draws.column_iter().zip(DRAWS.iter().cycle()).enumerate().fold(
            self,
            |panel, (i, (draw, &colour))| {
                panel.with(Mark::Line(2), (i == 0).then_some("draws"), colour, x, draw.as_slice())
            },
        )
    }

    pub fn dots(self, label: &str, colour: RGBColor, x: &[f64], y: &[f64]) -> Self {
        let radius = if x.len() >= 20 { 2 } else { 4 };
        self.with(Mark::Dots(radius), Some(label), colour, x, y)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Outcome {
        let range = |coordinate: fn(&(f64, f64)) -> f64| {
            let values = self.series.iter().flat_map(|series| &series.points).map(coordinate);
            values
                .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
        };
        let ((left, right), (low, high)) = (range(|point| point.0), range(|point| point.1));
        // The room at the top is for the legend.
        let has_legend = self.series.iter().any(|series| series.label.is_some());
        let pixels = if has_legend { 95.0 } else { 8.0 };
        let headroom = pixels / (f64::from(area.dim_in_pixel().1) - 190.0) * (high - low);
        let [x, y] =
            self.frame.unwrap_or([(left, right), (low - 0.04 * (high - low), high + headroom)]);
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, ("sans-serif", 20))
            .margin(14)
            .margin_right(if self.frame.is_some() { 130 } else { 14 })
            .x_label_area_size(42)
            .y_label_area_size(54)
            .build_cartesian_2d(x.0..x.1, y.0..y.1)?;
        let tick = |value: &f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(INK.mix(0.08))
            .label_style(("sans-serif", 15))
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .x_desc(&self.axes[0])
            .y_desc(&self.axes[1])
            .draw()?;

        for Series { mark, label, colour, points } in &self.series {
            let (points, shade) = (points.clone(), colour.mix(0.18).filled());
            let (drawn, swatch, half_height) = match *mark {
                Mark::Band => (chart.draw_series([Polygon::new(points, shade)])?, shade, 5),
                Mark::Region => (
                    chart.draw_series([Polygon::new(points, colour.filled())])?,
                    colour.filled(),
                    6,
                ),
                Mark::Line(width) => (
                    chart.draw_series(LineSeries::new(points, colour.stroke_width(width)))?,
                    colour.filled(),
                    1,
                ),
                Mark::Dots(radius) => {
                    let dots =
                        points.into_iter().map(|point| Circle::new(point, radius, colour.filled()));
                    (chart.draw_series(dots)?, colour.filled(), 0)
                }
            };
            let Some(label) = label else { continue };
            match half_height {
                0 => drawn.label(label).legend(move |(x, y)| Circle::new((x + 9, y), 3, swatch)),
                _ => drawn.label(label).legend(move |(x, y)| {
                    Rectangle::new([(x, y - half_height), (x + 18, y + half_height)], swatch)
                }),
            };
        }
        if self.frame.is_some() {
            return self.draw_key(area);
        }
        if !has_legend {
            return Ok(());
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperLeft)
            .label_font(("sans-serif", 14))
            .background_style(WHITE.mix(0.85))
            .draw()?;
        Ok(())
    }
}

/// Writes the panels, each of this `size` and `columns` to a row, to `plots/<name>.svg`.
pub fn save(name: &str, panels: &[Panel], columns: usize, size: (u32, u32)) -> Outcome {
    std::fs::create_dir_all("plots")?;
    let (path, rows) = (format!("plots/{name}.svg"), panels.len().div_ceil(columns));
    let root =
        SVGBackend::new(&path, (size.0 * columns as u32, size.1 * rows as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    for (panel, area) in panels.iter().zip(root.split_evenly((rows, columns))) {
        panel.draw(&area)?;
    }
    root.present()?;
    println!("wrote {path}");
    Ok(())
}

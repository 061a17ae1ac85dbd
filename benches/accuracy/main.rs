//! Results on public data, each beside its mark. `docs/accuracy.md` lists the files.
//!
//! ```text
//! COVARY_DATA=folder cargo bench --all-features --bench accuracy -- [GROUP...]
//! ```

mod bayes_opt;
mod calibration;
mod classification;
#[path = "../../tests/suite/common.rs"]
#[allow(dead_code)]
mod common;
mod data;
#[path = "../../tests/suite/emulation.rs"]
mod emulation;
mod experiments;
#[path = "../../tests/suite/family_data.rs"]
mod family_data;
mod fit;
mod flow;
mod forecast;
mod generalized;
mod gp;
mod large;
mod map_times;
mod maps;
#[path = "../../tests/suite/misfit_data.rs"]
mod misfit_data;
mod multi_output;
mod multi_view;
#[path = "../../tests/suite/scant.rs"]
mod scant;
mod surrogates;
#[path = "../../tests/suite/trials.rs"]
#[cfg_attr(test, allow(dead_code))]
mod trials;

use std::process::ExitCode;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Group = fn(&mut Marks) -> Outcome;

const GROUPS: [(&str, Group); 23] = [
    ("gp", gp::run),
    ("fit", fit::run),
    ("calibration", calibration::run),
    ("not_gaussian", generalized::public),
    ("families", generalized::drawn),
    ("m3", forecast::m3),
    ("series", forecast::series),
    ("multi_output", multi_output::run),
    ("flow", flow::run),
    ("classification", classification::run),
    ("labelled_series", classification::series),
    ("multi_view", multi_view::run),
    ("bayes_opt", bayes_opt::run),
    ("failures", experiments::failures),
    ("reactions", experiments::reactions),
    ("fidelities", surrogates::fidelities),
    ("gradients", surrogates::gradients),
    ("sensitivity", surrogates::sensitivity),
    ("sparse", large::sparse),
    ("local", large::local),
    ("exact", large::exact),
    ("maps", maps::run),
    ("map_times", map_times::run),
];

/// Prints figures beside their marks, and counts the misses.
#[derive(Default)]
struct Marks {
    missed: usize,
}

impl Marks {
    fn check(&mut self, what: &str, figure: f64, mark: String, is_met: bool) {
        self.missed += usize::from(!is_met);
        println!("{what:<66} {figure:>11.4}  {mark:<20} {}", if is_met { "ok" } else { "MISSED" });
    }

    /// A figure that has no mark.
    fn show(&self, what: &str, figure: f64) {
        println!("{what:<66} {figure:>11.4}");
    }

    fn near(&mut self, what: &str, figure: f64, mark: f64, tolerance: f64) {
        self.check(
            what,
            figure,
            format!("{mark} ± {tolerance}"),
            (figure - mark).abs() <= tolerance,
        );
    }

    fn at_least(&mut self, what: &str, figure: f64, mark: f64) {
        self.check(what, figure, format!("≥ {mark:.4}"), figure >= mark);
    }

    fn at_most(&mut self, what: &str, figure: f64, mark: f64) {
        self.check(what, figure, format!("≤ {mark:.4}"), figure <= mark);
    }
}

fn run() -> Outcome {
    let names = GROUPS.map(|(name, _)| name);
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("no group is named {unknown:?}; use any of {names:?}").into());
    }
    let mut marks = Marks::default();
    for (name, group) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            group(&mut marks)?;
        }
    }
    match marks.missed {
        0 => Ok(()),
        missed => Err(format!("marks missed: {missed}").into()),
    }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

//! The printed table of a model's parameters.

use super::{Finding, FitReport, Objective};
use crate::params::{NamedParam, Role, significant};
use std::fmt;

/// A table of parameters, and what a fit had to say about them.
pub(crate) struct ParamTable<'a> {
    params: &'a [NamedParam],
    report: Option<&'a FitReport>,
}

impl<'a> ParamTable<'a> {
    pub fn new(params: &'a [NamedParam], report: Option<&'a FitReport>) -> Self {
        Self { params, report }
    }

    fn row(&self, index: usize) -> [String; 4] {
        let param = &self.params[index];
        let estimate = self.report.map(|report| &report.estimates[index]);
        let is_column_length = param.kind.role == Role::Scale && param.name().ends_with(']');
        let finding = estimate.and_then(|estimate| estimate.finding).map(|finding| match finding {
            Finding::Unbounded if is_column_length => {
                format!("{finding}: its column is irrelevant")
            }
            _ => finding.to_string(),
        });
        let notes = [
            param.is_fixed().then(|| "fixed".to_owned()),
            finding,
            param.bounds().map(|(lower, upper)| format!("within {lower:?} to {upper:?}")),
            param.prior().map(|prior| format!("prior {prior}")),
        ];
        let error = estimate.and_then(|estimate| estimate.standard_error);
        // A value that is known closely, such as a period, shows the digits that are known.
        let known_digits = error.map_or(0.0, |error| (param.value().abs() / error).log10() + 2.0);
        [
            param.name().escape_debug().to_string(),
            significant(param.value(), (known_digits as usize).clamp(5, 15)),
            error.map(|error| significant(error, 2)).unwrap_or_default(),
            notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
        ]
    }
}

/// Writes each row on a new line. The first column is a name, the last a note, and the rest numbers.
pub(crate) fn write_table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    // One long name does not widen every row.
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0)
    });
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            match column == 0 || column == N - 1 {
                true => format!("{cell:width$}"),
                false => format!("{cell:>width$}"),
            }
        });
        write!(f, "\n{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

impl fmt::Display for ParamTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(report) = self.report {
            if self.params.iter().any(|param| param.prior().is_some()) {
                writeln!(f, "log prior: {:.4}", report.log_prior)?;
            }
            let FitReport { stop, starts, evaluations, optima, .. } = report;
            let by =
                if report.objective == Objective::LeaveOneOut { " by leave-one-out" } else { "" };
            writeln!(
                f,
                "fit{by}: {stop} (starts: {starts}, evaluations: {evaluations}, optima: {})",
                optima.len()
            )?;
            if let Some(gain) = report.neighbor_gain {
                writeln!(
                    f,
                    "twice the neighbours would narrow the error bars by {:.1}%",
                    100.0 * gain
                )?;
            }
        }
        let mut estimates = self.report.iter().flat_map(|report| &report.estimates);
        let has_errors = estimates.any(|estimate| estimate.standard_error.is_some());
        let header = ["parameter", "value", if has_errors { "std. error" } else { "" }, ""];
        write_table(f, header, (0..self.params.len()).map(|index| self.row(index)))?;
        let Some(report) = self.report else { return Ok(()) };
        for (index, warning) in report.warnings.iter().enumerate() {
            let about =
                report.warning_outputs.get(index).map(|output| format!(" for output {output}"));
            write!(
                f,
                "{}\nwarning{}: {warning}",
                if index == 0 { "\n" } else { "" },
                about.unwrap_or_default()
            )?;
        }
        Ok(())
    }
}

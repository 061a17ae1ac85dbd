//! The memory that networks need.

use crate::Result;
use crate::neural::Architecture;
use crate::neural::architecture::HEADS;
use crate::neural::design::Design;
use crate::neural::set::Episode;
use crate::numeric::{memory, parallel};

/// Refuses to train on episodes whose intermediate values would not fit in memory together.
pub(in crate::neural) fn ensure_room(design: &Design, episodes: &[Episode]) -> Result<()> {
    let most = |len: fn(&Episode) -> usize| episodes.iter().map(len).max().unwrap_or(0) as f64;
    let (n, m) = (most(|episode| episode.context.len), most(|episode| episode.targets.len));
    let architecture = &design.architecture;
    let pixels = architecture.image.map_or(0, |image| image.height * image.width);
    let columns = design.inputs() + 4 * design.outputs();
    let per_point = architecture.width * (4 * architecture.depth + 12 + pixels) + 4 * columns;
    let classes = most(|episode| episode.context.classes.iter().max().map_or(0, |last| last + 1));
    let per_pair = if architecture.attention { 8 * HEADS } else { 0 };
    let gradient =
        architecture.width * (architecture.width * (2 * architecture.depth + 16) + 4 * columns);
    let singles = gradient as f64
        + (n + m) * per_point as f64
        + m * (n * per_pair as f64 + classes * (8 * architecture.width) as f64);
    let advice = "use smaller contexts, fewer targets or a smaller batch";
    let doubles = singles * episodes.len() as f64 / 2.0;
    memory::check("a step of training", doubles, memory::DEFAULT_LIMIT, advice)
}

/// Refuses to pass some `points` through a network, if that would not fit in memory along with
/// `numbers` more. `attended` is the size of the context that attention reads for each.
pub(in crate::neural) fn ensure_room_to_read(
    design: &Design,
    what: &'static str,
    [points, attended]: [usize; 2],
    numbers: f64,
) -> Result<()> {
    let Architecture { width, attention, image, .. } = design.architecture;
    // The points are copied, transposed, numbered and standardised.
    let copies = points as f64 * (3 * (design.inputs() + design.outputs()) + 4) as f64;
    // Each thread works on one part of them, and copies attention's keys and values.
    let pixels = image.map_or(0, |image| (image.height * image.width).max(1 << 16));
    let part = 256 * (8 * width + 4 * design.outputs()) + pixels * (width / 2 + 8) + (1 << 17);
    let scores = if attention { (1 << 20) + attended * (2 * width + 256) } else { 0 };
    let at_work = parallel::threads(points as f64 * (8 * width * width) as f64) * (part + scores);
    let advice = "use fewer points or draws at a time";
    memory::check(what, copies + at_work as f64 + numbers, memory::DEFAULT_LIMIT, advice)
}

//! Lloyd's iteration for k-means, in any space.

/// Alternates between the `centres` of the groups and each point's `nearest` one, until no point changes
/// its group. Returns the groups with their centres, unless `centres` gives none on the way.
pub fn lloyd<C>(
    mut groups: Vec<usize>,
    most_rounds: usize,
    centres: impl Fn(&mut [usize]) -> Option<C>,
    nearest: impl Fn(&C) -> Vec<usize>,
) -> Option<(Vec<usize>, C)> {
    let mut found = centres(&mut groups)?;
    for _ in 0..most_rounds {
        match nearest(&found) {
            same if same == groups => break,
            moved => groups = moved,
        }
        found = centres(&mut groups)?;
    }
    Some((groups, found))
}

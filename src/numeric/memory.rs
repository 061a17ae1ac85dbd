//! Large allocations, which fail with an error instead of ending the program.

use crate::{Error, Result};
use nalgebra::DMatrix;
use std::ops::{Deref, DerefMut};

/// The limit of a model whose user has set none.
pub const DEFAULT_LIMIT: u64 = u64::MAX;

/// Smaller work is not worth the time that it takes to ask the allocator, or the system.
const LEAST_FOR_ALLOCATOR: u64 = 1 << 20;
const LEAST_FOR_SYSTEM: u64 = 16 << 20;

/// Refuses work whose peak is `numbers` values of `f64` beyond what is held now, if that passes the
/// user's `limit` or what the process can have. They are counted as a float so that no size overflows.
pub fn check(what: &'static str, numbers: f64, limit: u64, advice: &'static str) -> Result<()> {
    check_beside(what, 0.0, numbers, limit, advice)
}

/// The same for work that also uses numbers that are `held` already, which only the user's limit counts.
pub fn check_beside(
    what: &'static str,
    held: f64,
    numbers: f64,
    limit: u64,
    advice: &'static str,
) -> Result<()> {
    let [bytes, whole] =
        [numbers, held + numbers].map(|numbers| (numbers * size_of::<f64>() as f64) as u64);
    if whole > limit {
        return Err(Error::TooLarge { what, bytes: whole, limit: Some(limit), advice });
    }
    let limit = if bytes >= LEAST_FOR_SYSTEM { available() } else { u64::MAX };
    if bytes > limit {
        Err(Error::TooLarge { what, bytes, limit: Some(limit), advice })
    } else if bytes >= LEAST_FOR_ALLOCATOR && !can_reserve(bytes) {
        Err(Error::TooLarge { what, bytes, limit: None, advice })
    } else {
        Ok(())
    }
}

/// How many jobs of this size may run together: one for each thread, or else one.
pub fn most_at_once(bytes: f64, limit: u64) -> usize {
    let threads = super::parallel::threads(f64::INFINITY);
    let numbers = threads as f64 * bytes / size_of::<f64>() as f64;
    if check("", numbers, limit, "").is_ok() { threads } else { 1 }
}

/// Pages that are never touched cost nothing, but they do count against a limit on the address space,
/// on commitment or in the program's own allocator.
fn can_reserve(bytes: u64) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_reserved =
        usize::try_from(bytes).is_ok_and(|bytes| trial.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(&trial);
    is_reserved
}

/// The memory that the process can fill before it is killed: what is free in the machine and in its
/// control group. The file cache counts as free.
#[cfg(unix)]
fn available() -> u64 {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

    let (Ok(mut system), Ok(pid)) = (System::new(), sysinfo::get_current_pid()) else {
        return u64::MAX;
    };
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    // Other systems compress memory and add swap on demand.
    let in_machine = match cfg!(target_os = "linux") {
        true => system.available_memory() + system.free_swap(),
        false => system.total_memory(),
    };
    let group = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    let group = group.filter(|group| group.total_memory < system.total_memory());
    let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    // A system that cannot be read reports nothing.
    if system.total_memory() == 0 { u64::MAX } else { in_machine.min(in_group) }
}

/// Here memory that is reserved can be filled.
#[cfg(not(unix))]
fn available() -> u64 {
    u64::MAX
}

pub fn zeros(len: usize) -> Result<Vec<f64>> {
    let mut values =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::allocation(len))?;
    ask_for_huge_pages(&mut values);
    with_room_to_spare(values)
}

pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| Error::allocation(len))?;
    ask_for_huge_pages(values.spare_capacity_mut());
    with_room_to_spare(values)
}

/// A large allocation that takes the very last of the memory would leave a small one to abort.
fn with_room_to_spare<T>(values: Vec<T>) -> Result<Vec<T>> {
    let is_small = ((values.capacity() * size_of::<T>()) as u64) < LEAST_FOR_ALLOCATOR;
    if is_small || can_reserve(LEAST_FOR_ALLOCATOR) {
        Ok(values)
    } else {
        Err(Error::allocation(values.capacity()))
    }
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}

/// For values that are already held once.
pub fn copy(values: &[f64]) -> Vec<f64> {
    let mut copy = Vec::with_capacity(values.len());
    ask_for_huge_pages(copy.spare_capacity_mut());
    copy.extend(values);
    copy
}

pub fn zero_matrix(rows: usize, columns: usize) -> Result<DMatrix<f64>> {
    let values = zeros(rows.saturating_mul(columns))?;
    Ok(DMatrix::from_vec(rows, columns, values))
}

/// Numbers that start on a cache line, so that no vector load straddles two lines.
#[derive(Debug, Default)]
pub struct Aligned {
    values: Vec<f64>,
    start: usize,
}

/// The numbers in a cache line, and in a huge page.
const LINE: usize = 1 << 3;
const HUGE_PAGE: usize = 1 << 18;

impl Aligned {
    pub fn zeros(len: usize) -> Result<Self> {
        if len < HUGE_PAGE {
            return Ok(Self::within(zeros(len + LINE)?, len, LINE));
        }
        let values = zeros(len.saturating_add(HUGE_PAGE))?;
        Ok(Self::within(values, len, HUGE_PAGE))
    }

    /// Adds zeros up to this length. Storage grows by an eighth at a time, so that it seldom moves.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        if self.start + len > self.values.capacity() {
            check("a larger matrix", len as f64, DEFAULT_LIMIT, "use fewer points")?;
            let mut larger = Self::zeros(len + len / 8)?;
            larger.truncate(self.len());
            larger.copy_from_slice(self);
            *self = larger;
        }
        self.values.resize(self.start + len, 0.0);
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.values.truncate(self.start + len);
    }

    /// For a length that is small, or that is already held once.
    pub(super) fn small_zeros(len: usize) -> Self {
        Self::within(vec![0.0; len + LINE], len, LINE)
    }

    /// The first `len` of `values` that start on a multiple of `alignment` numbers.
    fn within(mut values: Vec<f64>, len: usize, alignment: usize) -> Self {
        let start = values.as_ptr().align_offset(alignment * size_of::<f64>()) % alignment;
        values.truncate(start + len);
        Self { values, start }
    }
}

/// Faulting in memory by ordinary pages is much of the time of a mid-sized gradient, and of the
/// state-space solver. `docs/performance.md` has the figures.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages<T>(values: &mut [T]) {
    let start = values.as_ptr().align_offset(HUGE_PAGE * size_of::<f64>());
    let Some(pages) = values.get_mut(start..).filter(|rest| rest.len() >= HUGE_PAGE) else {
        return;
    };
    // SAFETY: the range is memory that we hold, and this advice changes only how the kernel backs
    // its pages, never their contents. If the kernel declines, nothing is lost.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &mut [T]) {}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::small_zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}

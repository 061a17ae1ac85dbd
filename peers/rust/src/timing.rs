//! A worker's side of the exchange that `workers.py` describes.

use std::time::Instant;

/// One run, which returns the seconds of its timed part and the numbers that it computed.
pub type Task = Box<dyn FnMut() -> (f64, Vec<f64>)>;

/// Times the whole of `work`.
pub fn timed(work: impl FnMut() -> Vec<f64> + 'static) -> Task {
    per_call(1, work)
}

/// Times `work`, which makes several calls because one is too quick for the clock.
pub fn per_call(calls: usize, mut work: impl FnMut() -> Vec<f64> + 'static) -> Task {
    Box::new(move || {
        let began = Instant::now();
        let numbers = work();
        (began.elapsed().as_secs_f64() / calls as f64, numbers)
    })
}

/// Answers each request, given the task for a name, a size and a target.
pub fn serve(mut prepare: impl FnMut(&str, usize, f64) -> Option<Task>) {
    println!("\"ready\"");
    let (mut prepared, mut task) = (String::new(), None);
    while let Some((runs, request)) = read_line().split_once(' ') {
        if request != prepared {
            let [name, n, target] = Vec::from_iter(request.split(' '))[..] else {
                panic!("expected RUNS TASK N TARGET");
            };
            drop(task);
            task = prepare(name, n.parse().unwrap(), target.parse().unwrap());
            prepared = request.into();
        }
        let Some(task) = &mut task else {
            println!("null");
            continue;
        };
        let runs = (0..runs.parse().unwrap()).map(|_: usize| task());
        let (seconds, numbers) = runs.reduce(|best, last| (best.0.min(last.0), last.1)).unwrap();
        println!("[{seconds}, {numbers:?}]");
    }
}

/// The next line of the input, which is empty at its end.
pub fn read_line() -> String {
    std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default()
}

/// The doubles in a file that `compare.py` wrote.
pub fn read_doubles(path: &str) -> Vec<f64> {
    let bytes = std::fs::read(path).unwrap();
    bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()
}

/// The data that is named on the command line, after the library.
pub fn data_path() -> String {
    std::env::args().nth(2).expect("expected NAME DATA")
}

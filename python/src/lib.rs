//! What the Python package calls. Models come and go in their saved form, so this knows no kernel.

mod arrays;
mod call;
mod distribution;
mod fitting;
mod model;
mod optimizer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        distribution::Distribution,
        fitting::{default_kernel, fit},
        model::Model,
        optimizer::Search,
    };
}

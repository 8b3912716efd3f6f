pub mod sources;
pub mod values;

//! Local stand-ins for the services that Greenroom depends on.

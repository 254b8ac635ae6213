//! One binary for all the parsers, since building is the slow part. `PARSER` picks one.

#![no_main]

use std::sync::LazyLock;

use saferoot::fuzzing;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("patch") => fuzzing::patch,
    Ok("dotenv") => fuzzing::dotenv,
    Ok("policy") => fuzzing::policy,
    Ok("command") => fuzzing::command,
    Ok("payload") => fuzzing::payload,
    _ => panic!("set PARSER to patch, dotenv, policy, command or payload"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

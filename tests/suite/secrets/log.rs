//! `SAFEROOT_LOG`.

use rstest::rstest;

use crate::support::World;

const SECRET: &str = "q7Vw2xLp9ZkT4mRb";

#[rstest]
#[case("", false)]
#[case("warn", false)]
#[case("debug", true)]
#[case("warn,saferoot::resolve=debug", true)]
#[case("saferoot::journal=debug", false)]
fn the_log_follows_its_filter_and_stays_off_stdout(#[case] filter: &str, #[case] is_logged: bool) {
    let ran = World::new(&[]).with_var("SAFEROOT_LOG", filter).run(&["--json", "check", "--read", ".env"]);
    assert_eq!((ran.code, ran.objects().len()), (3, 1));
    assert_eq!(ran.stderr.contains("DEBUG saferoot::resolve"), is_logged, "{}", ran.stderr);
}

#[test]
fn the_log_is_masked_even_where_output_is_not() {
    let world = World::new(&[&format!(".env: API_TOKEN={SECRET}\n")]).with_var("SAFEROOT_LOG", "trace");
    let ran = world.run(&["--no-mask", "check", &format!("~/.ssh/{SECRET}")]);
    assert!(ran.stderr.contains("[masked:API_TOKEN]") && !ran.stderr.contains(SECRET), "{}", ran.stderr);
}

#[test]
fn a_bad_filter_is_reported_and_stops_nothing() {
    let ran = World::new(&[]).with_var("SAFEROOT_LOG", "saferoot=loud").run(&["check", "a"]);
    assert!(ran.code == 0 && ran.stderr.contains("SAFEROOT_LOG is ignored"), "{}", ran.stderr);
}

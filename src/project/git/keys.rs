//! Which of git's settings are harmless. The names are data, in `keys.toml`.

use std::path::Path;
use std::sync::LazyLock;

use path_clean::PathClean;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    plain: Vec<String>,
    addresses: Vec<String>,
    schemes: Vec<String>,
}

static KEYS: LazyLock<Keys> = LazyLock::new(|| toml::from_str(include_str!("keys.toml")).expect("keys.toml is tested"));

/// Whether `key`, as git lists it, may get these values in the file `config`. With none it is removed.
pub(super) fn is_harmless(config: &Path, key: &str, values: &[String]) -> bool {
    let (Some((section, _)), Some((start, name))) = (key.split_once('.'), key.rsplit_once('.')) else { return false };
    let has_subsection = start != section;
    // A remote or a branch goes with all of its keys.
    if values.is_empty() && has_subsection && ["remote", "branch", "submodule"].contains(&section) {
        return true;
    }
    let shape = if has_subsection { format!("{section}.*.{name}") } else { key.to_owned() };
    let fits = |value: &String| match shape.as_str() {
        "branch.*.description" => true,
        // Readers of this format disagree about such characters.
        _ if value.contains(char::is_control) => false,
        "submodule.*.update" => ["checkout", "rebase", "merge", "none"].contains(&value.as_str()),
        "core.worktree" => is_submodules_own_tree(config, value),
        _ => !KEYS.addresses.contains(&shape) || is_plain_address(value),
    };
    let is_listed = KEYS.plain.contains(&shape)
        || KEYS.addresses.contains(&shape)
        || ["submodule.*.update", "core.worktree"].contains(&shape.as_str());
    is_listed && !key.contains(char::is_control) && values.iter().all(fits)
}

/// `ext::` and any scheme that git does not know start a helper program.
fn is_plain_address(address: &str) -> bool {
    match address.split_once("://") {
        Some((scheme, rest)) => KEYS.schemes.iter().any(|known| known == scheme) && !rest.starts_with('-'),
        None => !address.contains("::") && !address.starts_with('-'),
    }
}

/// Any other working tree would have the user's next checkout write where the command cannot.
fn is_submodules_own_tree(config: &Path, tree: &str) -> bool {
    let Some(folder) = config.parent() else { return false };
    let dot_git = folder.ancestors().skip(1).find(|above| above.ends_with(".git"));
    let tree = folder.join(tree).clean();
    let is_inside = dot_git.and_then(Path::parent).is_some_and(|top| {
        tree.strip_prefix(top)
            .is_ok_and(|inner| inner.iter().next().is_some() && inner.iter().all(|part| part != ".git"))
    });
    is_inside && dunce::canonicalize(&tree).is_ok_and(|real| real == tree)
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("user.name", "Sam", true)]
    #[case("remote.a.b.url", "git@example.test:a/b", true)]
    #[case("remote.a.url", "https://[::1]/a", true)]
    #[case("remote.a.url", "ext::sh -c x", false)]
    #[case("remote.a.url", "helper://x", false)]
    #[case("remote.a.url", "ssh://-oProxyCommand=x/a", false)]
    #[case("branch.a.remote", "ext::x", false)]
    #[case("remote.a.uploadpack", "x", false)]
    #[case("submodule.a.update", "!x", false)]
    #[case("submodule.a.update", "rebase", true)]
    #[case("user.name", "a\r[core]", false)]
    #[case("user.x.name", "a", false)]
    #[case("core.worktree", "/", false)]
    #[case("core.hookspath", "x", false)]
    #[case("include.path", "x", false)]
    fn only_a_setting_that_starts_no_program_is_harmless(#[case] key: &str, #[case] value: &str, #[case] is: bool) {
        assert_eq!(super::is_harmless("/p/.git/config".as_ref(), key, &[value.to_owned()]), is);
    }
}

//! Looks at how this user works, and says which program needs which credential.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::policy::ProgramGrant;
use crate::project::Project;
use crate::text::utf8;

const USUAL_KEYS: [&str; 5] = ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];
const AGENT: &str = "$SSH_AUTH_SOCK";
/// The keyring is asked over it.
const SESSION_BUS: &str = "$XDG_RUNTIME_DIR/bus";

struct User<'a> {
    project: &'a Project,
    home: PathBuf,
    /// The user's settings of git and the project's, each key in small letters.
    git: Vec<(String, String)>,
}

/// The grants that this user needs and has not got, as text for the end of their policy file.
pub(crate) fn offered(project: &Project) -> Vec<String> {
    let Some(home) = project.environment().home() else { return Vec::new() };
    let user = User { project, git: git_settings(project, &home), home };
    let npm = Vec::from_iter(user.text(".npmrc").contains("_auth").then(|| "~/.npmrc".to_owned()));
    let mut needed =
        [user.for_git(), user.for_gh(), ProgramGrant { name: "npm".to_owned(), read: npm, ..Default::default() }];
    for grant in &mut needed {
        for known in project.policy().users_run.program.iter().filter(|known| known.name == grant.name) {
            grant.read.retain(|place| !known.read.contains(place));
            grant.write.retain(|place| !known.write.contains(place));
            grant.sockets.retain(|place| !known.sockets.contains(place));
        }
    }
    needed.into_iter().filter_map(as_toml).collect()
}

fn as_toml(ProgramGrant { name, read, write, sockets }: ProgramGrant) -> Option<String> {
    let mut lists = String::new();
    for (key, mut places) in
        [("read", read), ("write", write), ("sockets", sockets)].into_iter().filter(|(_, it)| !it.is_empty())
    {
        places.sort();
        places.dedup();
        let _ = writeln!(lists, "{key} = {}", toml::Value::from(places));
    }
    (!lists.is_empty()).then(|| format!("[[run.program]]\nname = \"{name}\"\n{lists}"))
}

fn git_settings(project: &Project, home: &Path) -> Vec<(String, String)> {
    let Some(git) = project.git() else { return Vec::new() };
    let own = crate::project::Repository::around(project.cwd()).map(|repository| repository.config_file());
    let list = |file: PathBuf| {
        let listed =
            git.ask(Path::new("/"), &["config", "--no-includes", "--null", "--list", "--file", file.to_str()?], b"")?;
        let listed = String::from_utf8_lossy(&listed).into_owned();
        Some(Vec::from_iter(
            listed
                .split('\0')
                .filter_map(|entry| entry.split_once('\n'))
                .map(|(key, value)| (key.to_lowercase(), value.to_owned())),
        ))
    };
    [home.join(".config/git/config"), home.join(".gitconfig")]
        .into_iter()
        .chain(own)
        .filter_map(list)
        .flatten()
        .collect()
}

impl User<'_> {
    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.git.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    fn named(&self, path: &Path) -> String {
        path.strip_prefix(&self.home).map_or_else(|_| utf8(path).into_string(), |inner| format!("~/{}", utf8(inner)))
    }

    fn for_gh(&self) -> ProgramGrant {
        let environment = self.project.environment();
        let usual = || environment.path("XDG_CONFIG_HOME").unwrap_or(self.home.join(".config")).join("gh");
        let folder = environment.path("GH_CONFIG_DIR").unwrap_or_else(usual);
        let mut grant = ProgramGrant { name: "gh".to_owned(), ..Default::default() };
        if let Ok(hosts) = std::fs::read_to_string(folder.join("hosts.yml")) {
            grant.read.push(self.named(&folder));
            grant.sockets.extend((!hosts.contains("oauth_token")).then(|| SESSION_BUS.to_owned()));
        }
        grant
    }

    /// Whether an SSH agent is there, and holds a key.
    fn has_agent(&self) -> bool {
        let Some(socket) = self.project.environment().path("SSH_AUTH_SOCK") else { return false };
        let mut list = std::process::Command::new("/usr/bin/ssh-add");
        list.arg("-l").env_clear().env("SSH_AUTH_SOCK", socket).output().is_ok_and(|listed| listed.status.success())
    }

    fn for_git(&self) -> ProgramGrant {
        let mut grant = ProgramGrant { name: "git".to_owned(), ..Default::default() };
        let (config, signs_with_ssh) = (self.text(".ssh/config"), self.setting("gpg.format") == Some("ssh"));
        if self.has_agent() {
            grant.sockets.push(AGENT.to_owned());
        } else {
            let lines = config.lines().filter_map(|line| line.trim().split_once([' ', '\t', '=']));
            let named = lines
                .filter(|(key, _)| key.eq_ignore_ascii_case("IdentityFile"))
                .map(|(_, file)| file.trim().trim_matches('"'));
            let signing =
                self.setting("user.signingkey").filter(|_| signs_with_ssh).map(|key| key.trim_end_matches(".pub"));
            let keys = named.chain(signing).map(|name| self.project.environment().absolute(name.as_ref()));
            // A repository chooses its own settings, and must not choose what is opened.
            let ssh = self.home.join(".ssh");
            let keys = keys
                .chain(USUAL_KEYS.map(|name| ssh.join(name)))
                .filter(|key| key.parent() == Some(&ssh) && key.is_file());
            grant.read.extend(keys.map(|key| self.named(&key)));
        }
        let signs = self.setting("user.signingkey").is_some() || self.setting("commit.gpgsign") == Some("true");
        if signs && !signs_with_ssh && self.home.join(".gnupg").is_dir() {
            grant.write.push("~/.gnupg".to_owned());
            grant.sockets.push("$XDG_RUNTIME_DIR/gnupg".to_owned());
        }
        for (_, helper) in self.git.iter().filter(|(key, _)| key.starts_with("credential.") && key.ends_with("helper"))
        {
            if helper.starts_with("store") {
                grant.read.push("~/.git-credentials".to_owned());
            } else if helper.starts_with("cache") {
                grant.sockets.push("~/.cache/git/credential".to_owned());
            } else if helper.contains("gh auth") {
                let gh = self.for_gh();
                grant.read.extend(gh.read);
                grant.sockets.extend(gh.sockets);
            } else if helper.contains("libsecret") || helper.contains("manager") {
                grant.sockets.push(SESSION_BUS.to_owned());
            }
        }
        grant
    }
}

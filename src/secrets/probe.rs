//! What a look at one position of a text can find.

/// How many first bytes decide whether a position is worth a look.
pub(super) const HEAD_BYTES: usize = 3;

/// What showing bytes would give away, should they turn out to begin a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Risk {
    /// A provider's public prefix, what looks like a port, or a few characters of an encoding.
    Slight,
    /// Up to three characters of a value.
    FewCharacters,
    Real,
}

/// Only `Undecided` can change when more text comes. That is why the cuts in a stream do not matter.
#[derive(Debug, Clone, Copy)]
pub(super) enum Probe<'a> {
    Nothing,
    /// It ends after `len` bytes. The first `skip` of them only name it, and are shown.
    Secret {
        skip: usize,
        len: usize,
        key: &'a str,
    },
    Undecided(Risk),
}

impl Probe<'_> {
    pub(super) fn undecided_if(condition: bool, risk: Risk) -> Self {
        if condition { Self::Undecided(risk) } else { Self::Nothing }
    }

    /// Two findings at one position: the longer secret, and of two as long, the first.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, found) | (found, Self::Nothing) => found,
            (Self::Undecided(one), Self::Undecided(another)) => Self::Undecided(one.max(another)),
            (Self::Undecided(_), _) | (_, Self::Undecided(_)) => Self::Undecided(Risk::Real),
            (Self::Secret { skip, len, .. }, Self::Secret { skip: other_skip, len: other_len, .. }) => {
                if other_len > len || (other_len == len && other_skip < skip) { other } else { self }
            }
        }
    }
}

/// What the text before a position says about it. Outside `Open`, every byte is looked at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Context {
    #[default]
    Open,
    /// Another context may open within `left` bytes.
    Opening { left: usize },
    /// `len` bytes after a URL's `://`.
    User { len: usize },
    /// Just after the colon that follows a URL's user, or its host.
    Password,
    /// In a private key, `gap` bytes after its header or its last line.
    Key { gap: usize, has_body: bool },
}

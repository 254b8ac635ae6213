name: saferoot
version: "1"
description: Guards the file tools and the terminal with saferoot. Installed by `saferoot install hermes`.

saferoot_state=$TMPDIR/.saferoot-hermes-variables
declare -A saferoot_given
shopt -s expand_aliases
eval "${saferoot_aliases-}"
unset saferoot_aliases
for saferoot_name in $(compgen -e); do saferoot_given[$saferoot_name]=${!saferoot_name}; done
[ ! -f "$saferoot_state" ] || . "$saferoot_state" 2>/dev/null

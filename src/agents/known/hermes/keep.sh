{ saferoot_status=$?; set +eux; } 2>/dev/null
IFS=$'\n'
{
  for saferoot_name in $(compgen -e -X PWD); do
    [[ ${saferoot_given[$saferoot_name]-unset} == "${!saferoot_name}" ]] || declare -p "$saferoot_name"
  done >|"$saferoot_state.$$" && command -p mv -f "$saferoot_state.$$" "$saferoot_state"
} 2>/dev/null
exit $saferoot_status

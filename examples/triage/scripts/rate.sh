# A few words stand in for judgement. Without the contract's `command`, the agent would judge.
if grep -Eiq 'crash|lost|cannot' "$PROSE_ARGS"; then urgency=high; else urgency=low; fi
printf '{"urgency": "%s"}\n' "$urgency"

# bash completion for kube-cred

_kube_cred() {
	local candidate
	COMPREPLY=()
	while IFS= read -r candidate; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null
		else
			COMPREPLY+=("$(printf %q "$candidate")")
		fi
	done < <(kube-cred __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}

complete -F _kube_cred kube-cred

# bash completion for kube-cred

_kube_cred() {
	local candidate word rest=$COMP_LINE words=()
	# bash splits a word at each colon and @, which contexts' names are full of.
	for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
		if [[ ${#words[@]} -gt 0 && -n $word && $rest == "$word"* ]]; then
			words[${#words[@]} - 1]+=$word
		else
			words+=("$word")
		fi
		rest=${rest#*"$word"}
	done
	local typed=${words[${#words[@]} - 1]}
	COMPREPLY=()
	while IFS= read -r candidate; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null
		else
			COMPREPLY+=("$(printf %q "${candidate#"${typed%"$2"}"}")")
		fi
	done < <(kube-cred __complete "${words[@]:1}" 2>/dev/null)
}

complete -F _kube_cred kube-cred

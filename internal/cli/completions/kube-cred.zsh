#compdef kube-cred

_kube-cred() {
	local -a candidates
	candidates=(${(f)"$(kube-cred __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
	if [[ $candidates[1] == :files ]]; then
		_files
	else
		compadd -a candidates
	fi
}

if [[ $funcstack[1] == _kube-cred ]]; then # loaded from fpath
	_kube-cred "$@"
else
	compdef _kube-cred kube-cred
fi

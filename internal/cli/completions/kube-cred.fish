# fish completion for kube-cred

function __kube_cred_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l typed (commandline -ct)
    set -l candidates (kube-cred __complete $words "$typed" 2>/dev/null)
    if test "$candidates[1]" = :files
        __fish_complete_path "$typed"
    else
        string join -- \n $candidates
    end
end

complete -c kube-cred -f -a '(__kube_cred_complete)'

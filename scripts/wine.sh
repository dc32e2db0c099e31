#!/bin/sh
# Runs a Windows program under Wine, as in `GOOS=windows go test -exec $PWD/scripts/wine.sh`.
# Usage: scripts/wine.sh [PROGRAM.exe [ARGUMENT...]]
#
# Without WINEPREFIX it makes a prefix, which takes ten seconds, and removes it.
# With it, the prefix is made once and stays, and so does its server for five
# idle minutes, or until `wineserver -k`.
set -eu

command -v wine >/dev/null || { echo 'wine.sh: install the packages wine and wine64' >&2; exit 3; }
if [ -z "${WINEPREFIX:-}" ]; then
	WINEPREFIX=$(mktemp -d)
	trap 'wineserver -k || :; wineserver -w; rm -rf "$WINEPREFIX"' EXIT
	trap 'exit 130' INT TERM
fi
mkdir -p "$WINEPREFIX/home"
# Wine links a prefix to the home's folders, offers downloads, and reads file names by the locale.
export WINEPREFIX HOME="$WINEPREFIX/home" WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=' WINEDEBUG="${WINEDEBUG:--all}" LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY

# Wine's services start here, where they hold no caller's output open.
prepare() {
	wineserver -k0 || { wineserver -p300 && wineboot; } # signal 0 only asks whether it runs
	system=$WINEPREFIX/drive_c/windows/system32 source=$(dirname "$0")/wine-shim.s
	[ -n "$(find "$system" -maxdepth 1 -name bcryptprimitives.dll -newer "$source")" ] && return # Wine 9 has its own
	# Go needs ProcessPrng, which Wine 8 has only under an older name.
	printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$WINEPREFIX/shim.def"
	as -o "$WINEPREFIX/shim.o" "$source" && wine winecfg -v win10 &&
		ld -m i386pep --shared --entry start --image-base 0x3a0000000 --disable-dynamicbase -o "$system/bcryptprimitives.dll" \
			"$WINEPREFIX/shim.def" "$WINEPREFIX/shim.o" "$system/ntdll.dll" "$system/kernel32.dll"
}
{ flock 9 && prepare 9>&-; } </dev/null 9>"$WINEPREFIX/lock" >"$WINEPREFIX/log" 2>&1 || { cat "$WINEPREFIX/log" >&2; exit 1; }

[ $# != 0 ] || exit 0

# Wine hands its stderr to every descendant, so a daemon would keep a reader of it waiting.
errors=$(mktemp "$WINEPREFIX/stderr.XXXXXX") status=0
wine "$@" 2>"$errors" || status=$?
cat "$errors" >&2
rm "$errors"
exit $status

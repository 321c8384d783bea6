# The tool cache: packages that scripts/deps unpacks instead of installing. It holds only what the
# machine lacks, so putting it first in PATH never hides an engine that the machine's owner chose.

export CGDBG_CACHE=${CGDBG_CACHE:-/var/cache/cgdbg}
export CGDBG_TOOLS=$CGDBG_CACHE/tools

if [[ :$PATH: != *":$CGDBG_TOOLS/usr/bin:"* ]]; then
    export PATH=$CGDBG_TOOLS/usr/bin:$CGDBG_TOOLS/usr/sbin:$PATH:/usr/sbin:/sbin
    # Ubuntu's perf and bpftool are scripts that refuse any kernel but the one they came with.
    for _tools in /usr/lib/linux-tools/*/bpftool; do
        [[ ! -x $_tools ]] || PATH=${_tools%/*}:$PATH
    done
fi

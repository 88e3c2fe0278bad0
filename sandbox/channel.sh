# shellcheck shell=sh
# The inside end of the command channel. The host sends this first, then one call to a line, and the
# sandbox ends when the lines do.
# Nothing here is exported, so no program learns the mark that frames its reply.

exec 3<&0

# Runs a Python file as the main module, with the working directory on its path. Process pools and tracebacks need the
# file, and PYTHONPATH would reach the program's children too. The hook leaves this starter out of a traceback.
rsi_python='import sys
__file__ = sys.argv[0] = sys.argv.pop()
sys.excepthook = lambda kind, error, trace: __import__("traceback").print_exception(kind, error, trace.tb_next)
del sys
exec(compile(open(__file__, "rb").read(), __file__, "exec"))'

# rsi_run MARK NUMBER LANGUAGE OUTPUT_LIMIT INPUT_BYTES ESCAPED_CODE
rsi_run() {
  rsi_mark=$1 rsi_file=${rsi_folder:?}/$2 rsi_limit=$4 rsi_input=/dev/null rsi_pipe=$rsi_folder/pipe
  [ -d "$rsi_folder" ] || mkdir -p "$rsi_folder" || exit
  [ -p "$rsi_pipe" ] || mkfifo "$rsi_pipe" || exit
  printf %b "$6" >"$rsi_file.code" || exit
  if [ "$5" != 0 ]; then
    rsi_input=$rsi_file.in
    head -c "$5" >"$rsi_input" || exit
  fi
  if [ "$3" = python ]; then
    set -- python3 -u -c "$rsi_python" "$rsi_file.code"
  else
    set -- "$3" "$rsi_file.code"
  fi
  [ -d "${rsi_workdir:?}" ] || mkdir -p "$rsi_workdir"
  cd "$rsi_workdir" || cd /

  # Output passes through a pipe, because a write to /dev/stderr would truncate a file.
  # The open descriptor keeps the copy readable if the program deletes it.
  exec 5>"$rsi_file.out"
  if [ "$1" = bash ] && ! command -v bash >/dev/null; then
    echo "rsi: this sandbox has no bash, so sh runs the program" >&5
    set -- sh "$2"
  fi
  # shellcheck disable=SC3045
  (ulimit -c 0 && ulimit -f "${rsi_blocks:?}"; exec cat) <"$rsi_pipe" >&5 2>/dev/null 3<&- &
  rsi_copier=$!

  # The host sends one more line: the process group to kill, or nothing once it has the reply.
  # The process is named too, since it may not lead its group yet. If the channel closes first, everything dies.
  {
    read -r rsi_group <&3 || kill -9 "${rsi_all:?}"
    [ -z "$rsi_group" ] || kill -9 "$rsi_group" "-$rsi_group"
  } 2>/dev/null &
  rsi_watcher=$!

  # In the foreground, since a background job would ignore SIGINT and pass that on.
  # In a subshell, since this shell would otherwise report a signal into the program's output.
  { (
    # The link names this subshell's process. A shell reads a file byte by byte, which would take far longer.
    cd -P /proc/self && printf '%s start %s\n' "$rsi_mark" "${PWD##*/}"
    cd "$OLDPWD" || exit
    exec setsid "$@" <"$rsi_input" >"$rsi_pipe" 2>&1 3<&- 5>&-
  ); } 2>/dev/null
  rsi_status=$?

  # A process left in the background keeps the pipe open. It keeps that pipe, and its copier too.
  # An empty subshell is the shortest pause, and lets this shell notice that the copier has ended.
  for rsi_pause in '' '' '' 0.002 0.01 0.04 0.1; do
    kill -0 $rsi_copier 2>/dev/null || break
    ([ -z "$rsi_pause" ] || exec sleep $rsi_pause)
  done
  if kill -0 $rsi_copier 2>/dev/null; then
    rm -f "$rsi_pipe"
    rsi_reply_at_length
  else
    rsi_reply_briefly 2>/dev/null || rsi_reply_at_length
  fi
  [ "$rsi_input" != "$rsi_file.in" ] || : >"$rsi_input"
  wait $rsi_watcher
}

rsi_reply_at_length() {
  printf '%s exit %s\n' "$rsi_mark" "$rsi_status"
  head -c $((rsi_limit + 1)) /proc/self/fd/5 || exit
  printf '%s end\n' "$rsi_mark"
}

# Spares a process for short output. It fails for a zero byte, which the shell drops.
rsi_reply_briefly() {
  read -r _ rsi_size </proc/self/fdinfo/5 && [ "$rsi_size" -le 1024 ] && [ "$rsi_size" -le "$rsi_limit" ] || return
  rsi_text=
  while IFS= read -r rsi_line; do
    rsi_text="$rsi_text$rsi_line
"
  done </proc/self/fd/5
  rsi_text=$rsi_text$rsi_line
  [ ${#rsi_text} = "$rsi_size" ] && printf '%s exit %s\n%s%s end\n' "$rsi_mark" "$rsi_status" "$rsi_text" "$rsi_mark"
}

# rsi_tail MARK BYTES: the size and the end of the last output, once that has turned out to be over its limit.
rsi_tail() {
  printf '%s size ' "$1"
  wc -c </proc/self/fd/5 && tail -c "$2" /proc/self/fd/5 || exit
  printf '%s end\n' "$1"
}

for rsi_utility in cat chmod find head ls mkdir mkfifo rm setsid sha256sum sleep tail tar wc; do
  command -v $rsi_utility >/dev/null || {
    echo "the sandbox lacks the program $rsi_utility" >&2
    exit 1
  }
done

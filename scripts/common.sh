# Sourced by the scripts beside it. It moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What the scripts download or build for themselves.
tools=$PWD/target/tools
mkdir -p "$tools"

# need COMMAND PACKAGE..: installs Debian packages unless the command is there. That takes root.
need() {
  PATH=$PATH:/usr/sbin command -v "$1" >/dev/null && return
  if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "error: $1 is missing. On Debian, install: ${*:2}" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}"
}

# rust_for TARGET VERSION: prints the PATH of a Rust that has the target. If this one lacks it, that version is fetched.
rust_for() {
  local rust=$tools/rust-${1%%-*}
  if [ -d "$(rustc --print sysroot)/lib/rustlib/$1" ]; then
    echo "$PATH"
  elif [ -d "$rust/lib/rustlib/$1" ] || { command -v micromamba >/dev/null &&
    micromamba create -q -y -p "$rust" -c conda-forge "rust=$2" "rust-std-$1=$2" >&2; }; then
    echo "$rust/bin:$PATH"
  else
    echo "error: Rust lacks the target $1, and micromamba did not install it. Run: rustup target add $1" >&2
    return 1
  fi
}

# The programs that load the PKCS#11 module in its tests, and the header for those written in C.
need_pkcs11_programs() {
  need pkcs11-tool opensc
  need p11tool gnutls-bin
  need softhsm2-util softhsm2
  need nginx nginx
  need jarsigner default-jdk-headless
  need kzonesign knot-dnssecutils
  need ldns-verify-zone ldnsutils
  compgen -G '/usr/lib/*/engines-3/pkcs11.so' >/dev/null || need pkcs11.so libengine-pkcs11-openssl
  [ -e /usr/include/p11-kit-1/p11-kit/pkcs11.h ] || need pkcs11.h libp11-kit-dev
}

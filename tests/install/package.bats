# The .deb and the tarball of `make dist`. The real dpkg installs into a folder, from a copy of this
# system's list of packages, so that it checks dependencies and the system stays as it is.
load ../e2e/helpers/common
load ../e2e/helpers/completion
load installed

setup() {
    isolate
    SYSTEM=$PWD/system
    mkdir -p "$SYSTEM"/var/lib/dpkg/{info,updates}
    cp /var/lib/dpkg/status "$SYSTEM/var/lib/dpkg"
    cp /var/lib/dpkg/info/format "$SYSTEM/var/lib/dpkg/info"
}

own_dpkg() { PATH=$PATH:/usr/sbin:/sbin dpkg --root="$SYSTEM" --log=/dev/null --force-not-root "$@"; }

# dpkg warns of each package whose list of files was not copied.
install_deb() { own_dpkg --install "$DEB" >log 2>&1 || { grep -v 'files list file' log >&2 && return 1; }; }

@test "the package installs, tunes from another folder, and is purged without a trace" {
    install_deb
    assert_equal "$(dpkg-deb --field "$DEB" Version)" "$VERSION"
    (cd "$SYSTEM" && md5sum --quiet --check var/lib/dpkg/info/tunectl.md5sums)
    tunes_elsewhere "$SYSTEM/usr"
    own_dpkg --purge tunectl 2>/dev/null
    [ ! -e "$SYSTEM/usr" ]
}

@test "the package depends on each library that is linked" {
    install_deb
    local depends libraries library
    depends=" $(dpkg-deb --field "$DEB" Depends | tr , ' ') "
    libraries=$(readelf --dynamic "$SYSTEM/usr/bin/tunectl" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p')
    assert_contains "$libraries" libssh2
    for library in $libraries; do
        assert_contains "$depends" " $(dpkg-query --search "*/$(uname -m)-linux-gnu/$library" | sed 's/:.*//;q') "
    done

    awk -v RS= -v ORS='\n\n' '!/^Package: libcurl/' /var/lib/dpkg/status >"$SYSTEM/var/lib/dpkg/status"
    run -1 install_deb
    assert_contains "$output" 'depends on libcurl4'
}

@test "man finds the page, and groff has no warning about it" {
    install_deb
    run -0 --separate-stderr env MANPATH="$SYSTEM/usr/share/man" MANWIDTH=80 LC_ALL=C.UTF-8 man --warnings=w tunectl
    assert_equal "${stderr?}" ''
    assert_contains "$output" "tunectl $VERSION"
    assert_contains "$output" "tunectl hosts --list 'gpu:!busy'"
    assert_contains "$output" '[TUNECTL_MAX_AGE]'
    zcat "$SYSTEM/usr/share/man/man1/tunectl.1.gz" >page
    assert_equal "$(groff -man -ww -z -Tps page 2>&1)" ''
    assert_contains "$(lexgrog page)" 'tunectl - find the fastest'
}

@test "each shell finds its completion where the package puts it" {
    install_deb
    PATH=$SYSTEM/usr/bin:$PATH
    export XDG_DATA_DIRS=$SYSTEM/usr/share
    assert_equal "$(press_tab bash 'source /usr/share/bash-completion/bash_completion' 'tunectl run --stra')" --strategy
    assert_equal "$(press_tab fish true 'tunectl run --stra')" --strategy
    assert_equal "$(press_tab zsh "fpath=('$SYSTEM'\$^fpath \$fpath); autoload -U compinit; compinit -u -D" \
        'tunectl run --stra')" --strategy
}

@test "the tarball runs from wherever it is unpacked" {
    mkdir 'any where'
    tar -xf "$TARBALL" -C 'any where' --strip-components=1
    tunes_elsewhere "$PWD/any where"
    [ -s 'any where/share/doc/tunectl/licenses/libexpat1' ]
}

@test "packing again gives the same bytes" {
    git -C "$ROOT" rev-parse -q HEAD || skip 'the date in a package comes from git'
    for package in "$DEB" "$TARBALL"; do
        env -C "$ROOT" scripts/package build/dist/tunectl "$PWD/${package##*/}"
        cmp "$package" "${package##*/}"
    done
}

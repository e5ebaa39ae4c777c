"""A controller's machine and its hosts: real sshds on loopback, each with a disk of its own."""

import contextlib
import errno
import json
import os
import resource
import shlex
import shutil
import subprocess
import threading
import time
from pathlib import Path

from processes import descendants, eventually

TESTS = Path(__file__).resolve().parent.parent
KERNEL = TESTS / "fixtures/faults/doze.c"
CONFIGS = 24
DISK_MB = 96
VARIABLES = ["tunectl_cpus=1", "tunectl_link_timeout=5s", "tunectl_lost_after=3s"]
SSHD_HELPERS = """set -e
bats_require_minimum_version() { :; }
. "$0/e2e/helpers/common.bash"
. "$0/e2e/helpers/sshd.bash"
eval "$1"
"""


class Disk:
    """A small tmpfs. Where nothing may be mounted, a limit on file sizes plays the full disk."""

    def __init__(self, path, mounted, users):
        self.path, self.mounted, self.users = path, mounted, users
        path.mkdir(parents=True)
        if mounted:
            options = f"size={DISK_MB}m,mode=700"
            subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", path], check=True)

    def limit_files(self, size):
        for process in self.users():
            with contextlib.suppress(ProcessLookupError):
                limit = (size, resource.RLIM_INFINITY)
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limit)

    def fill(self, spare_pages):
        if not self.mounted:
            self.limit_files(spare_pages * 4096)
            return
        with open(self.path / "filler", "ab", buffering=0) as filler:
            size, step = 0, DISK_MB << 20
            while step >= 4096:
                try:
                    os.posix_fallocate(filler.fileno(), size, step)
                    size += step
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step = step // 8192 * 4096
            filler.truncate(max(size - spare_pages * 4096, 0))

    def make_room(self):
        if self.mounted:
            (self.path / "filler").unlink(missing_ok=True)
        else:
            self.limit_files(resource.RLIM_INFINITY)

    def unmount(self):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.path], check=True)


class Command:
    """A tunectl that runs in the background."""

    def __init__(self, world, arguments):
        self.process = subprocess.Popen(
            [world.tunectl, *arguments],
            env=world.environment,
            cwd=world.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self.name, self.output, self.errors = arguments[0], "", ""
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        self.output, self.errors = self.process.communicate()

    def is_over(self):
        return not self.reader.is_alive()

    def finish(self):
        eventually(self.is_over, f"`tunectl {self.name}` does not end")
        return self.process.returncode

    def events(self, name):
        return [event for event in whole_lines(self.output) if event["event"] == name]


def whole_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Host:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.folder = world.folder / "sshd" / name
        self.disk = Disk(self.folder / "work", world.mounts, self.programs)
        self.sshd_pids = set()

    def listener(self):
        return int((self.folder / "pid").read_text())

    def sshds(self):
        """Connections are remembered, because they outlive a listener that is killed."""
        members = self.world.family.members()
        known = {p.pid for p in members} & (self.sshd_pids | {self.listener()})
        known |= {p.pid for p in descendants(members, known)}
        found = [p for p in members if p.pid in known and p.name.startswith("sshd")]
        self.sshd_pids = {p.pid for p in found}
        return found

    def connections(self):
        return [p for p in self.sshds() if p.pid != self.listener()]

    def programs(self):
        return [p for p in self.world.family.members() if p.has_home(self.folder / "home")]

    def everything(self):
        return self.sshds() + self.programs()

    def relays(self):
        relays = [p for p in self.programs() if p.argv[1:2] == ["relay"]]
        return without_forks([p for p in relays if "--install" not in p.argv])

    def job_processes(self):
        return [p for p in self.programs() if p.argv[1:2] == ["supervise"]]

    def supervisors(self):
        return without_forks(self.job_processes())

    def runners(self):
        """A runner stays in the job's folder, and a compile worker enters that of the sources."""
        processes = self.job_processes()
        pids = {p.pid for p in processes}
        return [p for p in processes if p.parent in pids and p.is_in(p.argv[2])]

    def compilers(self):
        """The workers that run a tool now, and those tools."""
        programs, job = self.programs(), self.job_processes()
        workers = {p.pid for p in job} - {p.pid for p in without_forks(job)}
        tools = descendants(programs, workers)
        return tools + [p for p in job if p.pid in {tool.parent for tool in tools}]

    def start_sshd(self):
        self.world.with_sshd_helpers(f"eventually launch_sshd {shlex.quote(str(self.folder))}")

    def job_folders(self):
        return list(self.disk.path.glob("*/jobs/[!.]*"))


def without_forks(processes):
    pids = {p.pid for p in processes}
    return [p for p in processes if p.parent not in pids]


class Witness:
    """Holds every journal open, and so can read all of it after the host has deleted it."""

    def __init__(self, hosts):
        self.hosts, self.files, self.watching = hosts, {}, True
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        while self.watching:
            with contextlib.suppress(OSError):
                for folder in [f for host in self.hosts for f in host.job_folders()]:
                    if folder not in self.files and (folder / "journal.jsonl").exists():
                        self.files[folder] = os.open(folder / "journal.jsonl", os.O_RDONLY)
            time.sleep(0.02)

    def texts(self):
        return [os.pread(fd, os.fstat(fd).st_size, 0).decode() for fd in list(self.files.values())]

    def count(self, name):
        return sum(text.count(f'"event":"{name}"') for text in self.texts())

    def events(self):
        return [event for text in self.texts() for event in whole_lines(text)]


class World:
    def __init__(self, tunectl, folder, family, mounts):
        self.tunectl, self.folder, self.family, self.mounts = tunectl, folder, family, mounts
        self.home = Disk(folder / "home", mounts, self.controllers)
        self.kernel = shutil.copy(KERNEL, folder)
        self.gate = folder / "gate"
        self.hosts, self.commands, self.witness = [], [], None
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home.path),
            "TMPDIR": str(self.home.path),
            "BATS_TEST_TMPDIR": str(folder),
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99",
        }

    def with_sshd_helpers(self, code):
        subprocess.run(["bash", "-c", SSHD_HELPERS, TESTS, code], env=self.environment, check=True)

    def close_gate(self, tickets):
        """Lets only so many configs begin, until the gate is opened."""
        self.gate.mkdir()
        for ticket in range(tickets):
            (self.gate / str(ticket)).touch()

    def open_gate(self):
        with contextlib.suppress(FileNotFoundError):
            self.gate.rename(self.folder / "opened")

    def start_hosts(self, count):
        variables = shlex.join([*VARIABLES, f"tunectl_env=DOZE_GATE='{self.gate}'"])
        self.hosts = [Host(self, name) for name in ["alpha", "beta", "gamma"][:count]]
        self.with_sshd_helpers("\n".join(f"start_sshd {h.name} {variables}" for h in self.hosts))
        self.witness = Witness(self.hosts)

    def start(self, *arguments):
        self.commands.append(Command(self, arguments))
        return self.commands[-1]

    def controllers(self):
        pids = {command.process.pid for command in self.commands if not command.is_over()}
        return [p for p in self.family.members() if p.pid in pids]

    def open_jobs(self):
        records = self.home.path.glob(".local/state/tunectl/jobs/*/job.json")
        return [path.parent.name for path in records if not (path.parent / "closed").exists()]

    def has_recorded_a_job(self):
        return any(self.home.path.glob(".local/state/tunectl/jobs/*/job.json"))

    def has_closed_a_job(self):
        return any(self.home.path.glob(".local/state/tunectl/jobs/*/closed"))

    def stored_records(self):
        """Read without tunectl, whose readers would hide a repeat."""
        segments = list(self.home.path.glob(".local/share/tunectl/cache/**/*.jsonl.zst"))
        return whole_lines(subprocess.check_output(["zstdcat", *segments], text=True, input=""))

    def close(self):
        if self.witness:
            self.witness.watching = False
        self.family.kill(self.family.members)
        for disk in [self.home] + [host.disk for host in self.hosts]:
            disk.unmount()

// Carries out its arguments in turn. A step that fails prints its error's name.
// It builds for Linux too, to be compared with.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *name(int error) {
	switch (error) {
#define E(e) case e: return #e;
	E(EACCES) E(EBUSY) E(EEXIST) E(EINVAL) E(EISDIR) E(ELOOP) E(EMFILE) E(ENAMETOOLONG) E(ENOENT)
	E(ENOTDIR) E(ENOTEMPTY) E(ENXIO) E(EPERM) E(EROFS) E(EXDEV)
	}
	return strerror(error);
}

static int copy(int from) {
	static char buf[8192];
	ssize_t n = -1;
	while (from >= 0 && (n = read(from, buf, sizeof buf)) > 0) write(1, buf, n);
	return n < 0 ? -1 : close(from);
}

static int put(const char *path, int flags, const char *text) {
	int fd = open(path, O_WRONLY | O_CREAT | flags, 0666);
	return fd < 0 || dprintf(fd, "%s\n", text) < 0 ? -1 : close(fd);
}

static int list(const char *path) {
	struct dirent **e;
	int count = scandir(path, &e, NULL, alphasort);
	for (int i = 0; i < count; i++)
		if (strcmp(e[i]->d_name, ".") && strcmp(e[i]->d_name, "..")) printf("%s%s ", e[i]->d_name, e[i]->d_type == DT_DIR ? "/" : "");
	return count < 0 ? -1 : puts("");
}

static int fill(const char *path, int mebibytes) {
	static char block[1 << 20];
	int fd = open(path, O_WRONLY | O_CREAT, 0666);
	while (fd >= 0 && mebibytes--)
		if (write(fd, block, sizeof block) < 0) return -1;
	return fd;
}

static int (*volatile again)(int);
static int deep(int n) { return again(n + 1) + 1; }
static int wide(int n) { return n ? again(n - 1) + again(n - 1) : 1; }
__attribute__((noinline)) static void culprit(void) { __builtin_trap(); }

static int step(const char *verb, char *a, char *b) {
	struct stat st;
	char buf[256];
#define ON(word) if (!strcmp(verb, word))
	ON("say") return puts(a);
	ON("warn") return fprintf(stderr, "%s\n", a);
	ON("env") return puts(getenv(a) ? getenv(a) : "unset");
	ON("exit") exit(atoi(a));
	ON("in") return copy(0);
	ON("cat") return copy(open(a, O_RDONLY));
	ON("put") return put(a, O_TRUNC, b);
	ON("add") return put(a, O_APPEND, b);
	ON("new") return put(a, O_EXCL, b);
	ON("ls") return list(a);
	ON("mkdir") return mkdir(a, 0777);
	ON("rmdir") return rmdir(a);
	ON("rm") return unlink(a);
	ON("mv") return rename(a, b);
	ON("ln") return link(a, b);
	ON("symlink") return symlink(a, b);
	ON("readlink") { int n = readlink(a, buf, sizeof buf); return n < 0 ? n : printf("%.*s\n", n, buf); }
	ON("size") return stat(a, &st) ? -1 : printf("%lld\n", S_ISDIR(st.st_mode) ? 0 : st.st_size);
	ON("truncate") return truncate(a, atoi(b));
	ON("date") return utimensat(AT_FDCWD, a, (struct timespec[]){{atoi(b)}, {atoi(b)}}, 0);
	ON("fill") return fill(a, atoi(b));
	ON("hoard") { while (open(a, O_RDONLY) >= 0) {} return -1; }
	ON("sleep") return sleep(atoi(a));
	ON("take") { static char *volatile p; p = malloc(atoi(a) << 20); memset(p, 1, atoi(a) << 20); return 0; }
	ON("spin") for (volatile int i = 0;; i = !i) {}
	ON("branch") return (again = wide)(100);
	ON("recurse") return (again = deep)(0);
	ON("flood") for (;;) puts("flood");
	ON("trap") culprit();
	ON("stray") return *(volatile int *)0xfffffff0;
	ON("point") return getentropy((void *)0xfffffff0, 64);
	abort();
}

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < argc; i++) {
		char *verb = strtok(argv[i], " "), *a = strtok(NULL, " "), *b = strtok(NULL, " ");
		if (step(verb, a, b) < 0) puts(name(errno));
	}
}

/* Preloaded into a Linux process, this hides AVX-512, VNNI and AMX from it, as on an ordinary laptop.
 * The kernel turns each CPUID instruction into a signal, and the handler answers in its place. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *earlier) {
    static __typeof__(sigaction) *real;
    if (!real) real = dlsym(RTLD_NEXT, "sigaction");
    return real(number, action, earlier);
}

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

/* Python and Slicer would replace the handler with one that reports a crash. */
int sigaction(int number, const struct sigaction *action, struct sigaction *earlier) {
    return real_sigaction(number, number == SIGSEGV ? NULL : action, earlier);
}

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (*(unsigned short *)registers[REG_RIP] != 0xA20F) { /* Not CPUID, so a real fault. */
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) b &= ~0xDC230000, c &= ~0x00005842, d &= ~0x03C0010C;
    if (leaf == 7 && subleaf == 1) a = d = 0;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    real_sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) {
        perror("This processor cannot hide its instructions");
        exit(1);
    }
}

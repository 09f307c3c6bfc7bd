// The x86-64 System V routines. src/sys/context.rs assembles this file once for each of them.
//
// A suspended stack, from its saved stack pointer upwards:
//
//     r15 r14 r13 r12 rbx rbp | return address | the frames of the suspended code
//
// A stack that has never run has the same shape. It returns into ENTER, with the entry
// function in rbx and zero in rbp.

// Loads the thread pointer from rcx. Zero leaves it as it is, and a set low bit asks for the
// system call, for kernels and CPUs without FSGSBASE. Keeps rdi, rdx and the callee-saved registers.
.macro load_thread_pointer
    test cl, 1
    jz 2f
    mov r8, rdi
    lea rsi, [rcx - 1]
    mov edi, 0x1002                 // ARCH_SET_FS
    mov eax, 158                    // arch_prctl
    syscall
    mov rdi, r8
    jmp 3f
2:
    test rcx, rcx
    jz 3f
    wrfsbase rcx
3:
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

.cfi_startproc

.if {routine} == {SWITCH}
    // rdi: message, rsi: where to save our stack pointer, rdx: theirs, rcx: their thread pointer.
    // Entered by a jump, with the return address in rax. Leaves by one, with the message in rdi.
    // Both stacks have one shape, so one set of unwind rules holds before and after the swap.
    .cfi_def_cfa_offset 0
    .cfi_register rip, rax
    save rax
    .cfi_offset rip, -8
    save rbp
    save rbx
    save r12
    save r13
    save r14
    save r15
    mov [rsi], rsp
    mov rsp, rdx
    restore r15
    restore r14
    restore r13
    restore r12
    restore rbx
    restore rbp
    // Last, since what follows it waits for it, while the loads above may miss the cache.
    load_thread_pointer
    pop rax
    .cfi_adjust_cfa_offset -8
    .cfi_register rip, rax
    jmp rax

.elseif {routine} == {ENTER}
    // The outermost frame of a fiber: unwinders stop at an undefined return address. They look
    // up the byte before a return address, so a new stack returns to just after the nop.
    .cfi_undefined rip
    nop
    // A call that the CPU does not count, since it never returns. The returns of a joiner that
    // resumes after this fiber are then still predicted.
    lea rax, [rip + 2f]
    push rax
    jmp rbx
2:
    ud2

.elseif {routine} == {CALL_ON}
    // rdi: argument, rsi: our thread pointer, rdx: function, rcx: the thread pointer to call it on.
    save rsi
    load_thread_pointer
    call rdx
    restore rcx
    load_thread_pointer
    ret

.elseif {routine} == {CALL_FROM}
    // rdi: argument, rsi: the saved stack pointer of a suspended stack, rdx: function.
    // Calls it on our stack, under unwind rules that name the suspended code as its caller.
    save rbx
    .cfi_remember_state
    mov rbx, rsi
    .cfi_def_cfa rbx, 56
    .cfi_offset rbp, -16
    .cfi_offset rbx, -24
    .cfi_offset r12, -32
    .cfi_offset r13, -40
    .cfi_offset r14, -48
    .cfi_offset r15, -56
    call rdx
    .cfi_restore_state
    restore rbx
    ret
.endif

.cfi_endproc

.purgem load_thread_pointer
.purgem save
.purgem restore

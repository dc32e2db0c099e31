# The start-up code of the library that wine.sh gives to Wine 8, and that every Go program loads.
#
# os.RemoveAll first tries FileDispositionInformationEx, and does without if Windows
# says that it knows no such class. Wine 8 says "not implemented" instead, so this
# puts a check in front of NtSetInformationFile. Addresses are absolute, since only
# those survive linking an ELF object into a DLL.
	.intel_syntax noprefix
	.section .shim, "awx"
	.globl start
start:
	cmp edx, 1 # DLL_PROCESS_ATTACH
	jne done
	push rsi
	push rdi
	sub rsp, 56
	movabs rax, offset __imp_NtSetInformationFile
	mov rsi, [rax]
	mov rcx, rsi
	mov edx, 32
	mov r8d, 0x40 # PAGE_EXECUTE_READWRITE
	lea r9, [rsp+32]
	movabs rax, offset __imp_VirtualProtect
	call [rax]
	lea rdi, [rip+original]
	mov ecx, 32
	rep movsb
	lea rax, [rip+check]
	mov word ptr [rsi-32], 0xb848 # movabs rax, check
	mov [rsi-30], rax
	mov word ptr [rsi-22], 0xe0ff # jmp rax
	add rsp, 56
	pop rdi
	pop rsi
done:
	mov eax, 1
	ret

check:
	cmp dword ptr [rsp+40], 64 # FileDispositionInformationEx
	jne original
	mov eax, 0xc0000003 # STATUS_INVALID_INFO_CLASS
	ret
original: # Wine's stub, which works at any address
	.skip 32

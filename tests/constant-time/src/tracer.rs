//! Steps through a case on the real CPU, once for each kind of secret, and compares the runs.
//! It is for the AVX-512 IFMA kernel, which Valgrind cannot run.

use std::{
    collections::{HashMap, hash_map::Entry},
    env,
    error::Error,
    fs::File,
    os::unix::fs::FileExt,
    process::{Command, ExitCode},
};

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, Register, UsedMemory};
use nix::{
    libc::user_regs_struct,
    sched::{CpuSet, sched_getcpu, sched_setaffinity},
    sys::{
        personality::{self, Persona},
        ptrace,
        signal::Signal,
        wait::{WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::traced::{CASES, SECRETS};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The exit status on a CPU that cannot run the kernel.
const SKIPPED: u8 = 77;

/// These take from a vector the mask of what they touch.
const MASKED_MOVES: [Mnemonic; 6] = [
    Mnemonic::Maskmovdqu,
    Mnemonic::Vmaskmovdqu,
    Mnemonic::Vmaskmovpd,
    Mnemonic::Vmaskmovps,
    Mnemonic::Vpmaskmovd,
    Mnemonic::Vpmaskmovq,
];

#[derive(Default)]
struct Trace {
    /// The address of each instruction, and then of the memory that it touched.
    addresses: Vec<u64>,
    instructions: usize,
    ifma_products: usize,
}

struct Instruction {
    memory: Vec<UsedMemory>,
    mnemonic: Mnemonic,
}

pub fn run() -> ExitCode {
    if !(is_x86_feature_detected!("avx512ifma") && is_x86_feature_detected!("avx512vbmi")) {
        return ExitCode::from(SKIPPED);
    }
    let mut failed = false;
    for (index, case) in CASES.iter().enumerate() {
        let (outcome, detail) = compare(index).unwrap_or_else(|error| ("ERROR", error.to_string()));
        failed |= outcome != case.outcome;
        let caught = outcome == case.outcome && outcome != "ok";
        println!(
            "{:7} {:8} {}: {detail}",
            if caught { "caught" } else { outcome },
            "Ifma",
            case.name
        );
    }
    ExitCode::from(u8::from(failed))
}

fn compare(case: usize) -> Result<(&'static str, String)> {
    // Children inherit both: one layout for all, and our core, which makes a step cheaper.
    personality::set(personality::get()? | Persona::ADDR_NO_RANDOMIZE)?;
    let mut core = CpuSet::new();
    core.set(sched_getcpu()?)?;
    sched_setaffinity(Pid::this(), &core)?;
    let first = trace(case, 0)?;
    for secrets in 1..SECRETS {
        if trace(case, secrets)?.addresses != first.addresses {
            return Ok(("LEAKS", format!("runs 0 and {secrets} differ")));
        }
    }
    let Trace { instructions, ifma_products, .. } = first;
    let outcome = if ifma_products == 0 { "VACUOUS" } else { "ok" };
    Ok((outcome, format!("{SECRETS} runs of {instructions} instructions, {ifma_products} IFMA")))
}

fn trace(case: usize, secrets: usize) -> Result<Trace> {
    let mut child = Command::new(env::current_exe()?)
        .args(["traced", &case.to_string(), &secrets.to_string()])
        // Otherwise the C library copies memory under masks, which `decode` refuses.
        .env("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW")
        .spawn()?;
    let trace = follow(Pid::from_raw(child.id().try_into()?));
    // It is gone already if it failed.
    _ = child.kill().and_then(|()| child.wait());
    trace
}

/// Records all that the child does between its two stops.
fn follow(child: Pid) -> Result<Trace> {
    let WaitStatus::Stopped(_, Signal::SIGSTOP) = waitpid(child, None)? else {
        return Err("the case did not start".into());
    };
    let code = File::open(format!("/proc/{child}/mem"))?;
    let (mut trace, mut decoded) = (Trace::default(), HashMap::new());
    loop {
        ptrace::step(child, None)?;
        match waitpid(child, None)? {
            WaitStatus::Stopped(_, Signal::SIGTRAP) => {}
            WaitStatus::Stopped(_, Signal::SIGSTOP) => return Ok(trace),
            other => return Err(format!("the case did not finish: {other:?}").into()),
        }
        let registers = ptrace::getregs(child)?;
        let instruction = match decoded.entry(registers.rip) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(decode(&code, registers.rip)?),
        };
        trace.instructions += 1;
        trace.ifma_products += usize::from(instruction.mnemonic == Mnemonic::Vpmadd52luq);
        trace.addresses.push(registers.rip);
        for memory in &instruction.memory {
            let address = memory.virtual_address(0, |register, _, _| value(register, &registers));
            trace.addresses.push(address.ok_or("an address comes from a vector")?);
        }
    }
}

fn decode(code: &File, at: u64) -> Result<Instruction> {
    let mut bytes = [0; 15];
    let len = code.read_at(&mut bytes, at)?;
    let instruction = Decoder::with_ip(64, &bytes[..len], at, DecoderOptions::NONE).decode();
    let memory = InstructionInfoFactory::new().info(&instruction).used_memory().to_vec();
    let mnemonic = instruction.mnemonic();
    let is_masked = instruction.op_mask() != Register::None || MASKED_MOVES.contains(&mnemonic);
    if instruction.is_invalid() || (is_masked && !memory.is_empty()) {
        return Err(format!("cannot tell what memory the instruction at {at:#x} touches").into());
    }
    Ok(Instruction { memory, mnemonic })
}

/// What a register adds to an address.
fn value(register: Register, r: &user_regs_struct) -> Option<u64> {
    let general = [
        r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15,
    ];
    match register {
        Register::FS => Some(r.fs_base),
        Register::GS => Some(r.gs_base),
        _ if register.is_segment_register() => Some(0),
        _ if register.is_gpr() => Some(general[register.full_register().number()]),
        _ => None,
    }
}

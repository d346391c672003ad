import * as raw from "../module/quorate.js";
import * as check from "./check.js";
import { Handle, type Raw, spend, unwrap, use, wrap } from "./handle.js";
import { PublicKey, Signature } from "./keys.js";
import { type Message, type Request, unwrapRequests } from "./messages.js";
import { call } from "./module.js";
import type { Bytes, Path, Protocol } from "./names.js";
import type { Pairings } from "./pairings.js";
import { type Session, started } from "./session.js";
import type { KeyShare } from "./shares.js";

/** The most signatures, prepared runs or presignatures that one run makes. */
export const MAX_BATCH = 256;

/** One party, ready to sign with a given set of others. It can start any number of runs. */
export class Signer extends Handle {
  /** `signers` lists a quorum or more, in any order, and includes the holder of `share`. */
  constructor(share: KeyShare, pairings: Pairings, signers: readonly number[]) {
    super(
      call(() =>
        raw.Signer.create(
          unwrap(share, raw.KeyShare),
          unwrap(pairings, raw.Pairings),
          check.parties(signers, "signers"),
        ),
      ),
    );
  }

  /** This signer, with its runs bound to a `context` as `keygen` describes. */
  withContext(context: Uint8Array): Signer {
    return use(this, raw.Signer, (signer) => wrap(Signer, signer.with_context(check.bytes(context, "context"))));
  }

  /** Starts a run that gives every signer a signature for each of `requests`, or none at all. */
  sign(protocol: Protocol, requests: readonly Request[]): Session<Signature[]> {
    return use(this, raw.Signer, (signer) => {
      const session = signer.sign(
        check.text(protocol, "protocol"),
        unwrapRequests(requests).map((request) => request.copy()),
      );
      return started(session, (made) => made.map((signature) => wrap(Signature, signature)));
    });
  }

  /** Starts a run that does the MtAs for `count` later signatures, by `xax21`, `dkls23` or `cascade`. */
  prepare(protocol: Protocol, count: number): Session<Prepared[]> {
    return use(this, raw.Signer, (signer) => {
      const session = signer.prepare(check.text(protocol, "protocol"), check.integer(count, "count"));
      return started(session, (made) => made.map((run) => wrap(Prepared, run)));
    });
  }

  /** Starts a run that makes `count` presignatures for the key at `path`, by `xax21` or `dkls23`. */
  presign(protocol: Protocol, path: Path, count: number): Session<Presignature[]> {
    return use(this, raw.Signer, (signer) => {
      const session = signer.presign(
        check.text(protocol, "protocol"),
        check.text(path, "path"),
        check.integer(count, "count"),
      );
      return started(session, (made) => made.map((ready) => wrap(Presignature, ready)));
    });
  }
}

/**
 * One signature's MtAs, done beforehand. It can sign any message, digest or path, once. It is as
 * secret as a key share, and cannot be stored.
 */
export class Prepared extends Handle {
  private constructor() {
    super();
  }

  /** A public name that is the same for every signer's part of this prepared run. */
  get id(): Bytes {
    return use(this, raw.Prepared, (run) => run.id());
  }

  /**
   * Starts the rest of the run. `signer` must have the key, epoch, signers and pairings that it was
   * prepared with. This uses it up, even if it throws.
   */
  sign(signer: Signer, request: Request): Session<Signature> {
    return spend(this, raw.Prepared, (run) => {
      const given = [unwrap(signer, raw.Signer), unwrap(request, raw.Request)] as const;
      return () => started(run.sign(...given), ([signature]) => wrap(Signature, signature));
    });
  }
}

/**
 * A signature but for its last round. Whoever could now choose the digest or the path could forge,
 * so its key is fixed and it takes only a `Message`. It is as secret as a key share.
 */
export class Presignature extends Handle {
  private constructor() {
    super();
  }

  /** A public name that is the same for every signer's part of this presignature. */
  get id(): Bytes {
    return use(this, raw.Presignature, (ready) => ready.id());
  }

  /** The key that it signs under. */
  get publicKey(): PublicKey {
    return use(this, raw.Presignature, (ready) => wrap(PublicKey, ready.public_key()));
  }

  /**
   * Starts the last round. Under `xax21` only the signer with the lower number gets the signature.
   * This uses it up, even if it throws.
   */
  sign(signer: Signer, message: Message): Session<Signature | undefined> {
    return spend(this, raw.Presignature, (ready) => {
      const given = [unwrap(signer, raw.Signer), unwrap(message, raw.Message)] as const;
      return () => started(ready.sign(...given), ([signature]: Raw[]) => signature && wrap(Signature, signature));
    });
  }
}

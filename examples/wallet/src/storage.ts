// The browser's share, in IndexedDB and not encrypted.

import type { Pacing } from "./pacing.js";
import type { Account } from "./server.js";

export interface Saved extends Account, Pacing {
  file: Uint8Array;
}

const [STORE, KEY] = ["wallet", "only"];

export async function load(): Promise<Saved | undefined> {
  return (await transact((store) => store.get(KEY))) as Saved | undefined;
}

export async function save(saved: Saved): Promise<void> {
  await transact((store) => store.put(saved, KEY));
}

export async function erase(): Promise<void> {
  await transact((store) => store.delete(KEY));
}

/** Resolves once any change is on disk. */
function transact<T>(work: (store: IDBObjectStore) => IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = () => {
      reject(new Error("this browser's storage cannot be used"));
    };
    const opening = indexedDB.open("quorate-wallet", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = fail;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, "readwrite", { durability: "strict" });
      const request = work(transaction.objectStore(STORE));
      transaction.onabort = fail;
      transaction.oncomplete = () => {
        resolve(request.result);
      };
      opening.result.close();
    };
  });
}

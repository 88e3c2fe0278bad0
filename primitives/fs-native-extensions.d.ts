declare module "fs-native-extensions" {
  export function tryLock(file: number, offset: number, length: number, options: { shared: boolean }): boolean;
  export function waitForLock(file: number): Promise<void>;
  export function waitForLockSync(file: number, offset: number, length: number): void;
}

// The fields of Compute Engine's resources that the driver reads. The tests hold them to Google's own types.

type Maybe<Value> = Value | null;

export interface ErrorList {
  readonly errors?: readonly { readonly code?: string; readonly message?: string }[];
}

export interface Operation {
  readonly name?: Maybe<string>;
  readonly status?: Maybe<string>;
  readonly httpErrorStatusCode?: Maybe<number>;
  readonly error?: Maybe<ErrorList>;
}

export interface Manager {
  readonly selfLink?: Maybe<string>;
  readonly baseInstanceName?: Maybe<string>;
  readonly fingerprint?: Maybe<string>;
  readonly targetSize?: Maybe<number>;
  readonly targetStoppedSize?: Maybe<number>;
  readonly targetSuspendedSize?: Maybe<number>;
  readonly instanceTemplate?: Maybe<string>;
  readonly versions?: readonly { readonly name?: Maybe<string>; readonly instanceTemplate?: Maybe<string> }[];
  readonly updatePolicy?: {
    readonly type?: Maybe<string>;
    readonly instanceRedistributionType?: Maybe<string>;
  };
  readonly distributionPolicy?: { readonly zones?: readonly { readonly zone?: Maybe<string> }[] };
  readonly instanceFlexibilityPolicy?: {
    readonly instanceSelections?: Maybe<Record<string, { readonly machineTypes?: Maybe<string[]> }>>;
  };
  readonly instanceLifecyclePolicy?: {
    readonly defaultActionOnFailure?: Maybe<string>;
    readonly onFailedHealthCheck?: Maybe<string>;
    readonly onRepair?: { readonly allowChangingZone?: Maybe<string> };
  };
  readonly autoHealingPolicies?: readonly { readonly healthCheck?: Maybe<string> }[];
  readonly statefulPolicy?: { readonly preservedState?: object };
  readonly status?: { readonly autoscaler?: Maybe<string> };
}

export interface ManagedInstance {
  readonly name?: Maybe<string>;
  readonly instance?: Maybe<string>;
  readonly id?: Maybe<string>;
  readonly currentAction?: Maybe<string>;
  readonly instanceStatus?: Maybe<string>;
  readonly targetStatus?: Maybe<string>;
  readonly version?: { readonly instanceTemplate?: Maybe<string> };
  readonly preservedStateFromConfig?: object;
  readonly lastAttempt?: { readonly errors?: Maybe<ErrorList> };
}

/** Google calls it an instance. */
export interface Machine {
  readonly id?: Maybe<string>;
  readonly status?: Maybe<string>;
  readonly creationTimestamp?: Maybe<string>;
  readonly lastStartTimestamp?: Maybe<string>;
}

export interface Accelerator {
  readonly acceleratorType?: Maybe<string>;
  readonly acceleratorCount?: Maybe<number>;
}

export interface InstanceTemplate {
  readonly selfLink?: Maybe<string>;
  readonly properties?: {
    readonly machineType?: Maybe<string>;
    readonly labels?: Maybe<Record<string, string>>;
    readonly metadata?: {
      readonly items?: Maybe<readonly { readonly key?: string; readonly value?: string }[]>;
    };
    readonly scheduling?: {
      readonly provisioningModel?: Maybe<string>;
      readonly preemptible?: Maybe<boolean>;
    };
    readonly guestAccelerators?: readonly Accelerator[];
    readonly disks?: readonly {
      readonly boot?: Maybe<boolean>;
      readonly initializeParams?: { readonly sourceImage?: Maybe<string> };
    }[];
    readonly shieldedInstanceConfig?: { readonly enableVtpm?: Maybe<boolean> };
    readonly reservationAffinity?: { readonly values?: Maybe<string[]> };
  };
}

export interface MachineType {
  readonly guestCpus?: Maybe<number>;
  readonly memoryMb?: Maybe<number>;
  readonly architecture?: Maybe<string>;
  readonly accelerators?: Maybe<
    readonly { readonly guestAcceleratorType?: string; readonly guestAcceleratorCount?: number }[]
  >;
}

export interface Image {
  readonly name?: Maybe<string>;
  readonly family?: Maybe<string>;
  readonly status?: Maybe<string>;
  readonly creationTimestamp?: Maybe<string>;
  readonly architecture?: Maybe<string>;
  readonly deprecated?: { readonly state?: Maybe<string>; readonly replacement?: Maybe<string> };
  readonly guestOsFeatures?: readonly { readonly type?: Maybe<string> }[];
}

export interface Reservation {
  readonly specificReservation?: { readonly count?: Maybe<string>; readonly inUseCount?: Maybe<string> };
}
